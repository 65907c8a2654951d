#include "engine/client_config.hpp"

#include <unistd.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <envhost/base64.hpp>
#include <envhost/limits.hpp>

#include "link/run_program.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;
using Kind = Endpoint::Kind;

// Docker Hub's key, both in config.json and in credential helpers.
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

std::filesystem::path config_folder() {
  const std::string chosen = variable("DOCKER_CONFIG").value_or("");
  return chosen.empty() ? variable("HOME").value_or("") + "/.docker" : chosen;
}

// Returns null if there is no such file. Throws if the file is not JSON.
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

Endpoint parse(const std::string& host, const std::optional<Tls>& tls, const std::string& source) {
  const std::size_t split = host.find("://");
  const std::string scheme = split == std::string::npos ? "tcp" : host.substr(0, split);
  std::string address = split == std::string::npos ? host : host.substr(split + 3);
  if (scheme == "unix" && !address.empty()) {
    return {Kind::unix_socket, host, address};
  }
  address.erase(address.find_last_not_of('/') + 1);
  const bool is_plain = !address.empty() && address.find_first_of("/ ?#") == std::string::npos;
  if (scheme == "ssh" && !address.starts_with('/') && !address.empty() &&
      address.find_first_of(" ?#") == std::string::npos) {
    return {Kind::ssh, host, address};
  }
  if (scheme == "tcp" && is_plain && !contains(address, "@")) {
    const bool has_port =
        address.find_last_not_of("0123456789") == address.rfind(':') && contains(address, ":");
    address += has_port ? "" : tls ? ":2376" : ":2375";
    return {Kind::tcp, "tcp://" + address, address, tls};
  }
  // The message does not quote the value, which may hold a password.
  throw Error{Code::invalid_argument,
              source + " must look like unix:///path, tcp://host:port or ssh://user@host"};
}

std::optional<Tls> tls_from_environment() {
  const bool verify = variable("DOCKER_TLS_VERIFY").has_value();
  if (!verify && !variable("DOCKER_TLS")) {
    return {};
  }
  const std::string folder = variable("DOCKER_CERT_PATH").value_or("");
  return Tls{folder.empty() ? config_folder() : fs::path{folder}, verify};
}

Endpoint from_context(const std::string& name) {
  const fs::path contexts = config_folder() / "contexts";
  std::error_code missing;
  for (const fs::directory_entry& folder : fs::directory_iterator{contexts / "meta", missing}) {
    const json::value context = read_json_file(folder.path() / "meta.json");
    if (string_at(context, {"Name"}) == name) {
      const Tls tls{contexts / "tls" / folder.path().filename() / "docker",
                    !flag_at(context, {"Endpoints", "docker", "SkipTLSVerify"})};
      return parse(string_at(context, {"Endpoints", "docker", "Host"}),
                   fs::exists(tls.folder) || !tls.verify ? std::optional{tls} : std::nullopt,
                   "the host of the Docker context " + in_quotes(name));
    }
  }
  throw Error{Code::not_found,
              "there is no Docker context " + in_quotes(name) +
                  "; choose another with `docker context use`, or set [docker] host"};
}

// Prefers a socket that the user may open to one that merely exists.
std::string default_socket() {
  const std::string runtime =
      variable("XDG_RUNTIME_DIR").value_or("/run/user/" + std::to_string(::geteuid()));
  std::vector<std::string> sockets{"/var/run/docker.sock"};
  sockets.insert(sockets.end(), {runtime + "/docker.sock", runtime + "/podman/podman.sock"});
  sockets.emplace_back("/run/podman/podman.sock");
  for (const int access : {W_OK, F_OK}) {
    for (const std::string& socket : sockets) {
      if (::access(socket.c_str(), access) == 0) {
        return socket;
      }
    }
  }
  return sockets[0];
}

}  // namespace

Endpoint find_endpoint(const std::optional<std::string>& setting) {
  if (setting) {
    return parse(*setting, tls_from_environment(), "[docker] host");
  }
  if (const std::string host = variable("DOCKER_HOST").value_or(""); !host.empty()) {
    return parse(host, tls_from_environment(), "DOCKER_HOST");
  }
  std::string context = variable("DOCKER_CONTEXT").value_or("");
  if (context.empty()) {
    context = string_at(read_json_file(config_folder() / "config.json"), {"currentContext"});
  }
  return context.empty() || context == "default" ? parse("unix://" + default_socket(), {}, "")
                                                 : from_context(context);
}

json::array proxy_variables(const Endpoint& endpoint) {
  const json::value config = read_json_file(config_folder() / "config.json");
  const std::string engine =
      value_at(config, {"proxies", endpoint.host}).is_object() ? endpoint.host : "default";
  json::array variables;
  for (const std::string kind : {"http", "https", "ftp", "no", "all"}) {
    if (const std::string value = string_at(config, {"proxies", engine, kind + "Proxy"});
        !value.empty()) {
      variables.emplace_back(kind + "_proxy=" += value);
      variables.emplace_back(boost::to_upper_copy(kind) + "_PROXY=" += value);
    }
  }
  return variables;
}

std::optional<std::string> registry_auth(const std::string& image, int cancel_fd) {
  const json::value config = read_json_file(config_folder() / "config.json");
  const std::string registry = registry_of(image);
  std::string helper = string_at(config, {"credHelpers", registry});
  helper = helper.empty() ? string_at(config, {"credsStore"}) : helper;
  json::object credentials;
  const auto look_in = [&](const json::value& file) {
    for (const auto& [address, entry] : members_at(file, {"auths"})) {
      if (credentials.empty() && host_of(address) == host_of(registry)) {
        credentials = from_file(entry);
      }
    }
  };
  look_in(parse_or_null(variable("DOCKER_AUTH_CONFIG").value_or("")));
  try {
    if (credentials.empty() && !helper.empty()) {
      credentials = from_helper(helper, registry, cancel_fd);
    }
  } catch (const Error& error) {
    // A helper that is not installed must not stand in the way of a public image.
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  look_in(config);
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
