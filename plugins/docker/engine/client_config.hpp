// The engine's address and the registry credentials, found as the `docker` command finds them.
#pragma once

#include <envhost/variable.hpp>
#include <filesystem>
#include <optional>
#include <string>

#include "text/json_path.hpp"

namespace envhost::docker {

struct Tls {
  std::filesystem::path folder;  // may hold ca.pem, cert.pem and key.pem
  bool verify = true;
};

struct Endpoint {
  enum class Kind : std::uint8_t { unix_socket, tcp, ssh };

  Kind kind;
  std::string host;     // as in DOCKER_HOST
  std::string address;  // `host` without its scheme
  std::optional<Tls> tls{};

  [[nodiscard]] bool is_local() const { return kind == Kind::unix_socket; }
};

// Tries the setting, DOCKER_HOST, the Docker context and the usual sockets, in that order.
Endpoint find_endpoint(const std::optional<std::string>& setting);

// The variables that config.json's "proxies" gives that engine's containers, as NAME=value.
json::array proxy_variables(const Endpoint& endpoint);

// The X-Registry-Auth value for an image's registry, from config.json or its credential helper.
std::optional<std::string> registry_auth(const std::string& image, int cancel_fd);

}  // namespace envhost::docker
