#include "engine/image.hpp"

#include <envhost/limits.hpp>

#include "engine/client_config.hpp"
#include "engine/json_lines.hpp"

namespace envhost::docker {
namespace {

// The name goes unescaped into a URL's path, so only its slashes may have a meaning there.
void check_name(const std::string& name) {
  if (name.size() > 512) {
    throw Error{Code::invalid_argument, "an image's name can have at most 512 bytes"};
  }
  const bool plain = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("._-/:@[]", std::string(1, static_cast<char>(c)));
  });
  if (!plain || name.empty() || contains(name, "..") || contains(name, "//") ||
      contains(name, "/.") || name[0] == '/' || name[0] == '.') {
    throw Error{Code::invalid_argument,
                in_quotes(name) + " is not an image's name, like python:3.12-slim"};
  }
}

Error pull_failure(const std::string& name, const std::string& reason) {
  const auto says = [&](Keys parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return contains(reason, part); });
  };
  const std::string start =
      "the image " + in_quotes(name) + " is not here and cannot be pulled: " + reason;
  if (says({"toomanyrequests", "429 Too Many Requests"})) {
    return {Code::unavailable, start + ". Its registry limits pulls: wait, or `docker login`"};
  }
  if (says({"not found", "manifest unknown", "does not exist"})) {
    return {Code::not_found, start + ". Check its name and tag, or build it first"};
  }
  if (says({"unauthorized", "denied", "no basic auth", "401 "})) {
    return {Code::permission_denied, start + ". Sign in with `docker login`"};
  }
  return {Code::unavailable,
          start + ". Check its name, and that the engine can reach its registry"};
}

// Reads the JSON lines of a pull's response. A failure arrives as such a line, under status 200.
class PullProgress {
 public:
  PullProgress(const std::string& name, const Call& call) : name_{name}, call_{call} {}

  void take(const json::value& event) {
    for (const std::string& reason :
         {string_at(event, {"errorDetail", "message"}), string_at(event, {"error"})}) {
      if (!reason.empty()) {
        throw pull_failure(name_, reason);
      }
    }
    const std::string status = string_at(event, {"status"});
    Layer& layer = layers_[string_at(event, {"id"})];
    layer.size = std::max(layer.size, number_at(event, {"progressDetail", "total"}));
    const std::int64_t current = number_at(event, {"progressDetail", "current"});
    const std::map<std::string_view, std::int64_t> done{{"Downloading", current},
                                                        {"Download complete", layer.size},
                                                        {"Extracting", layer.size + current},
                                                        {"Pull complete", 2 * layer.size}};
    if (const auto found = done.find(status); found != done.end()) {
      layer.done = std::max(layer.done, found->second);
    }
    Progress progress{"Pulling " + name_};
    for (const auto& [id, each] : layers_) {
      progress.current += each.done / 2;
      progress.total = each.size > 0 ? progress.total.value_or(0) + each.size : progress.total;
    }
    call_.report(progress);
  }

 private:
  struct Layer {
    std::int64_t size = 0;
    std::int64_t done = 0;  // out of twice the size: fetching, then unpacking
  };

  const std::string& name_;
  const Call& call_;
  std::map<std::string, Layer> layers_;
};

void pull(Engine& engine, const std::string& name, const Call& call) {
  // Without a tag, the engine would pull every tag of the image.
  const bool has_tag = name.find_first_of(":@", name.rfind('/') + 1) != std::string::npos;
  PullProgress progress{name, call};
  JsonLines lines{[&](const json::value& event) { progress.take(event); }};
  Request request{
      .method = "POST",
      .path = "/images/create?fromImage=" + url_escaped(has_tag ? name : name + ":latest"),
      .timeout_ms = std::nullopt,
      .on_data = [&](std::string_view bytes) { lines.feed(bytes); }};
  if (const std::optional<std::string> auth = registry_auth(name, call.cancel_fd)) {
    request.headers.emplace_back("X-Registry-Auth", *auth);
  }
  if (const Response response = engine.send(request, call.cancel_fd); !response.ok()) {
    throw pull_failure(name, response.message());
  }
  lines.feed("\n");
}

}  // namespace

std::optional<Image> find_image(Engine& engine, const std::string& name, int cancel_fd) {
  check_name(name);
  const Response response = engine.send({"GET", "/images/" + name + "/json"}, cancel_fd);
  if (response.status == 404) {
    return {};
  }
  const json::value image = response.check("use the image " + in_quotes(name)).json();
  return Image{string_at(image, {"Architecture"}), string_at(image, {"Config", "User"}),
               string_at(image, {"Id"}), string_at(image, {"Config", "WorkingDir"})};
}

Image obtain_image(Engine& engine, const std::string& name, const Call& call) {
  std::optional<Image> image = find_image(engine, name, call.cancel_fd);
  if (!image) {
    pull(engine, name, call);
    image = find_image(engine, name, call.cancel_fd);
  }
  return image ? *image : throw pull_failure(name, "the pull ended early");
}

}  // namespace envhost::docker
