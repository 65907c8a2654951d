#include "engine/endpoint.hpp"

#include <unistd.h>

#include "engine/client_config.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;
using Kind = Endpoint::Kind;

Endpoint parse(const std::string& host, const std::optional<Tls>& tls, const std::string& source) {
  const std::size_t split = host.find("://");
  const std::string scheme = split == std::string::npos ? "tcp" : host.substr(0, split);
  std::string address = split == std::string::npos ? host : host.substr(split + 3);
  if (scheme == "unix" && !address.empty()) {
    return {Kind::unix_socket, host, address};
  }
  address.erase(address.find_last_not_of('/') + 1);
  const bool is_plain = !address.empty() && address.find_first_of("/ ?#") == std::string::npos;
  if (scheme == "ssh" && is_plain) {
    return {Kind::ssh, host, address};
  }
  if (scheme == "tcp" && is_plain && !contains(address, "@")) {
    const bool has_port =
        address.find_last_not_of("0123456789") == address.rfind(':') && contains(address, ":");
    address += has_port ? "" : tls ? ":2376" : ":2375";
    return {Kind::tcp, "tcp://" + address, address, tls};
  }
  // Not echoed: what is wrong with it may be a password in it.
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

// One that the user may open comes before one that merely exists.
std::string usual_socket() {
  const std::string runtime = variable("XDG_RUNTIME_DIR").value_or("");
  std::vector<std::string> sockets{"/var/run/docker.sock"};
  if (!runtime.empty()) {
    sockets.insert(sockets.end(), {runtime + "/docker.sock", runtime + "/podman/podman.sock"});
  }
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
  return context.empty() || context == "default" ? parse("unix://" + usual_socket(), {}, "")
                                                 : from_context(context);
}

}  // namespace envhost::docker
