#include "engine/engine.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <envhost/limits.hpp>

#include "engine/client_config.hpp"
#include "engine/connection.hpp"
#include "http/status.hpp"

namespace envhost::docker {
namespace {

using Version = std::pair<int, int>;

constexpr Version oldest_known{1, 40};
constexpr Version newest_known{1, 52};
constexpr std::size_t max_response_bytes = 64 * limits::mib;
constexpr std::int64_t ping_ms = 20'000;

Version version_in(const std::string& text) {
  char* end = nullptr;
  const long major = std::strtol(text.c_str(), &end, 10);
  return {major, *end == '.' ? std::strtol(end + 1, nullptr, 10) : 0};
}

bool refuses_version(const Response& response) {
  return response.status == 400 && response.message().starts_with("client version ");
}

}  // namespace

json::value Response::json() const {
  json::value tree = parse_or_null(body);
  if (tree.is_null() && !body.starts_with("null")) {
    throw Error{Code::unavailable,
                "the Docker engine's answer is not JSON; check what stands between it and envhost"};
  }
  return tree;
}

std::string Response::message() const {
  std::string text = string_at(parse_or_null(body), {"message"});
  text = text.empty() ? body.substr(0, 500) : text;
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.empty() ? "the engine answered with status " + std::to_string(status) : text;
}

const Response& Response::check(const std::string& attempt) const {
  if (!ok()) {
    // A missing container is `unavailable`, or a caller would think that its own file is missing.
    const bool has_gone = status == 404 && boost::icontains(message(), "no such container");
    throw Error{has_gone ? Code::unavailable : http_client::code_of_refusal(status),
                "cannot " + attempt + ": " + message()};
  }
  return *this;
}

Response Engine::send(const Request& request, int cancel_fd) {
  Response response = exchange(request, versioned(request.path, cancel_fd), cancel_fd);
  if (refuses_version(response)) {
    // The engine was replaced since the version was negotiated. The request had no effect.
    {
      const std::lock_guard lock{mutex_};
      version_.clear();
    }
    response = exchange(request, versioned(request.path, cancel_fd), cancel_fd);
  }
  if (refuses_version(response)) {
    throw Error{Code::unavailable,
                "the Docker engine at " + endpoint_.host + " says: " + response.message() +
                    (variable("DOCKER_API_VERSION")
                         ? ". Change or unset DOCKER_API_VERSION"
                         : ". Upgrade envhost, or try that version in DOCKER_API_VERSION")};
  }
  return response;
}

std::string Engine::versioned(const std::string& path, int cancel_fd) {
  std::unique_lock lock{mutex_};
  if (version_.empty()) {
    lock.unlock();
    Version version = version_in(variable("DOCKER_API_VERSION").value_or(""));
    if (version.first == 0) {
      const Response ping = exchange({.method = "GET", .timeout_ms = ping_ms}, "/_ping", cancel_fd);
      version = std::min(version_in(ping.api_version), newest_known);
      if (version.first == 0) {
        ping.check("use " + endpoint_.host);
      }
    }
    if (version < oldest_known) {
      throw Error{Code::unavailable, endpoint_.host + " is not a Docker engine with API 1.40 or " +
                                         "later; upgrade it, or check DOCKER_API_VERSION"};
    }
    lock.lock();
    version_ = "/v" + std::to_string(version.first) + '.' + std::to_string(version.second);
  }
  return version_ + path;
}

// The answer is slow and does not change, so all of a server's environments share it.
EngineFeatures Engine::features(int cancel_fd) {
  static std::mutex mutex;
  static std::map<std::string, EngineFeatures> known;
  std::unique_lock lock{mutex};
  if (const auto found = known.find(endpoint_.host); found != known.end()) {
    return found->second;
  }
  lock.unlock();
  const json::value info =
      send({"GET", "/info"}, cancel_fd).check("ask the engine about itself").json();
  const std::string options = to_text(value_at(info, {"SecurityOptions"}));
  lock.lock();
  return known[endpoint_.host] = {
             .is_podman = !string_at(info, {"BuildahVersion"}).empty(),
             .root_is_host_user = contains(options, "name=rootless") ||
                                  contains(string_at(info, {"OperatingSystem"}), "Docker Desktop"),
             .remaps_users = contains(options, "name=userns"),
             .has_selinux = contains(options, "name=selinux")};
}

Response Engine::exchange(const Request& request, const std::string& path, int cancel_fd) const {
  Response response;
  const auto take_head = [&](const http_client::Response& head) {
    response.status = head.status;
    response.api_version = head.header("api-version");
  };
  const auto take_body = [&](std::string_view bytes) {
    if (request.on_data && response.ok()) {
      request.on_data(bytes);
    } else if (response.body.append(bytes).size() > max_response_bytes) {
      throw Error{Code::too_large, "the Docker engine's answer is over 64 MiB"};
    }
    return http_client::Wanted::more;
  };
  http_client::Headers headers = request.headers;
  if (std::ranges::count(headers, "Content-Type", &http_client::Headers::value_type::first) == 0) {
    headers.emplace_back("Content-Type", "application/json");
  }
  Connection{endpoint_}.send(
      {.method = request.method,
       .url = path,
       .headers = std::move(headers),
       .body = request.body,
       .source = request.source,
       .on_head = take_head,
       .on_body = take_body,
       .deadline = request.timeout_ms ? after_ms(*request.timeout_ms) : Deadline{},
       .cancel_fd = cancel_fd});
  return response;
}

}  // namespace envhost::docker
