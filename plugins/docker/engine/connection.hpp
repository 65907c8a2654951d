// The way to the engine for one request: its socket, TLS or ssh.
#pragma once

#include "engine/endpoint.hpp"
#include "engine/ssh_tunnel.hpp"
#include "http/client.hpp"

namespace envhost::docker {

// A request's `url` is just its path and query. If no answer comes, the error is in words for the
// user.
class Connection {
 public:
  explicit Connection(Endpoint endpoint);

  http_client::Response send(http_client::Request request);
  // The stream must not outlive this.
  http_client::Upgraded upgrade(http_client::Request request);

 private:
  [[nodiscard]] http_client::Options options();
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] Error explain(const http_client::Failure& failure) const;

  Endpoint endpoint_;
  std::optional<SshTunnel> tunnel_;
};

}  // namespace envhost::docker
