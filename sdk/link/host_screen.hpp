// Keeps a forwarded port from answering under the host name of a server's proxied port.
//
// PORT-ID.localhost leads to the same loopback as a forwarded port does, and a browser sends a
// host's cookies to all of its ports. So one environment's page could have another's sent to it.
#pragma once

#include <envhost/streams.hpp>

namespace envhost::link {

// Reads from a client's socket. A browser names the host before it sends a cookie, and keeps a
// connection to one host. So no byte is held back, and only the first request is looked at.
class HostScreen final : public Source {
 public:
  explicit HostScreen(int socket) : socket_{socket} {}

  // Answers such a request itself, and throws.
  std::size_t read(std::span<char> buffer) override;
  [[nodiscard]] int ready_fd() const override { return socket_; }

 private:
  enum class Part : std::uint8_t { request_line, headers, rest };

  void take(char letter);

  int socket_;
  Part part_ = Part::request_line;
  std::string line_;  // the end of a request line, or the start of a header
};

}  // namespace envhost::link
