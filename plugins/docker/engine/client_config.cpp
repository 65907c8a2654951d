#include "engine/client_config.hpp"

#include <envhost/base64.hpp>
#include <envhost/limits.hpp>

#include "link/run_program.hpp"

namespace envhost::docker {
namespace {

// The default registry's key, wherever credentials are kept.
constexpr std::string_view hub = "https://index.docker.io/v1/";
constexpr std::int64_t helper_ms = 60'000;

std::string registry_of(const std::string& image) {
  const std::string first = image.substr(0, image.find('/'));
  const bool is_host =
      first != image && (first.find_first_of(".:") != std::string::npos || first == "localhost");
  return is_host && first != "docker.io" && first != "index.docker.io" ? first : std::string{hub};
}

// Keys are written with or without a scheme and path.
std::string_view host_of(std::string_view address) {
  if (const std::size_t scheme = address.find("://"); scheme != std::string::npos) {
    address.remove_prefix(scheme + 3);
  }
  return address.substr(0, address.find('/'));
}

json::object from_helper(const std::string& helper, const std::string& registry, int cancel_fd) {
  const std::string program = "docker-credential-" + helper;
  const link::Finished run =
      link::run_program({.argv = {program, "get"}}, registry, after_ms(helper_ms), cancel_fd);
  const json::value answer = parse_or_null(run.out);
  const std::string name = string_at(answer, {"Username"});
  const std::string secret = string_at(answer, {"Secret"});
  if (run.exit_code != 0 || secret.empty()) {
    return {};
  }
  return name == "<token>" ? json::object{{"identitytoken", secret}}
                           : json::object{{"username", name}, {"password", secret}};
}

json::object from_file(const json::value& entry) {
  json::object found;
  const std::string pair = base64::decode(string_at(entry, {"auth"}));
  if (const std::size_t colon = pair.find(':'); colon != std::string::npos) {
    found = {{"username", pair.substr(0, colon)}, {"password", pair.substr(colon + 1)}};
  }
  for (const char* key : {"identitytoken", "registrytoken"}) {
    if (const std::string token = string_at(entry, {key}); !token.empty()) {
      found[key] = token;
    }
  }
  return found;
}

}  // namespace

std::filesystem::path config_folder() {
  const std::string chosen = variable("DOCKER_CONFIG").value_or("");
  return chosen.empty() ? variable("HOME").value_or("") + "/.docker" : chosen;
}

json::value read_json_file(const std::filesystem::path& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  const std::string text = file ? read_all(file.get(), 16 * limits::mib) : std::string{};
  json::value tree = parse_or_null(text);
  if (!tree.is_object() && text.find_first_not_of(" \r\n") != std::string::npos) {
    throw Error{Code::invalid_argument,
                in_quotes(path.native()) + " is not valid JSON; mend or remove it"};
  }
  return tree;
}

std::optional<std::string> registry_auth(const std::string& image, int cancel_fd) {
  const json::value config = read_json_file(config_folder() / "config.json");
  const std::string registry = registry_of(image);
  std::string helper = string_at(config, {"credHelpers", registry});
  helper = helper.empty() ? string_at(config, {"credsStore"}) : helper;
  json::object credentials;
  try {
    credentials = helper.empty() ? json::object{} : from_helper(helper, registry, cancel_fd);
  } catch (const Error& error) {
    // A helper that is not installed must not stand in the way of a public image.
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  for (const auto& [address, entry] : members_at(config, {"auths"})) {
    if (credentials.empty() && host_of(address) == host_of(registry)) {
      credentials = from_file(entry);
    }
  }
  if (credentials.empty()) {
    return {};
  }
  credentials["serveraddress"] = registry;
  std::string header = base64::encode(to_text(credentials));
  std::ranges::replace(header, '+', '-');
  std::ranges::replace(header, '/', '_');
  return header;
}

}  // namespace envhost::docker
