// Answers forward_port: listens on the host's loopback, and calls connect_port for each connection.
#pragma once

#include <envhost/operations/network.hpp>
#include <memory>
#include <mutex>

#include "link/socket_relay.hpp"

namespace envhost::link {

// Safe from many threads. It holds no thread and no descriptor until a port is forwarded.
class PortForwarder {
 public:
  explicit PortForwarder(Caller caller);
  ~PortForwarder();

  ForwardPort::Result forward(const ForwardPort& request, const Call& call);
  // Ends the listeners and their connections.
  void stop();

 private:
  struct Running;

  Caller caller_;
  std::mutex mutex_;
  std::unique_ptr<Running> running_;
};

}  // namespace envhost::link
