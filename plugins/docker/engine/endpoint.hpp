// Where the engine is, found as the `docker` command finds it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace envhost::docker {

struct Tls {
  std::filesystem::path folder;  // may hold ca.pem, cert.pem and key.pem
  bool verify = true;
};

struct Endpoint {
  enum class Kind : std::uint8_t { unix_socket, tcp, ssh };

  Kind kind;
  std::string host;     // as in DOCKER_HOST
  std::string address;  // that without its scheme
  std::optional<Tls> tls{};

  [[nodiscard]] bool is_local() const { return kind == Kind::unix_socket; }
};

// The setting, else DOCKER_HOST, else the context, else the first usual socket that exists.
Endpoint find_endpoint(const std::optional<std::string>& setting);

}  // namespace envhost::docker
