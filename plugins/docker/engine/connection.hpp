// One request's connection to the engine, over a Unix socket, TCP, TLS or ssh.
#pragma once

#include "engine/client_config.hpp"
#include "http/client.hpp"
#include "link/child_process.hpp"

namespace envhost::docker {

// Carries one HTTP connection over the standard streams of ssh, as the `docker` command does.
// libcurl 7.88 cannot be given a connected socket, so it connects to a listener of ours.
class SshTunnel {
 public:
  explicit SshTunnel(std::string host);

  // The listener's abstract name, with its leading zero byte.
  [[nodiscard]] const std::string& socket_name() const { return socket_name_; }
  // Hands the connection that this process has just made to ssh.
  void start();
  // The last lines of ssh's standard error.
  [[nodiscard]] std::string error_text() const;

 private:
  std::string host_;
  std::string socket_name_;
  Fd listener_;
  Fd errors_;
  std::optional<link::ChildProcess> ssh_;
};

// A request's `url` is only its path and query. Network failures become errors for the user.
class Connection {
 public:
  explicit Connection(Endpoint endpoint);

  http_client::Response send(http_client::Request request);
  // The returned stream must not outlive this connection.
  http_client::Upgraded upgrade(http_client::Request request);

 private:
  [[nodiscard]] http_client::Options options();
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] Error explain(const http_client::Failure& failure) const;

  Endpoint endpoint_;
  std::optional<SshTunnel> tunnel_;
};

}  // namespace envhost::docker
