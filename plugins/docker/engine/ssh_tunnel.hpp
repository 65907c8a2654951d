// As the `docker` command does: HTTP over the standard streams of a command on the other machine.
#pragma once

#include "link/child_process.hpp"

namespace envhost::docker {

// For one connection. libcurl 7.88 cannot be given a socket that is connected already, so it
// connects to one of ours.
class SshTunnel {
 public:
  explicit SshTunnel(std::string host);

  // An abstract name, with its leading zero byte.
  [[nodiscard]] const std::string& socket_name() const { return socket_name_; }
  // Hands the connection that this process has just made to ssh.
  void start();
  // The last of what ssh has written to its standard error.
  [[nodiscard]] std::string complaint() const;

 private:
  std::string host_;
  std::string socket_name_;
  Fd listener_;
  Fd errors_;
  std::optional<link::ChildProcess> ssh_;
};

}  // namespace envhost::docker
