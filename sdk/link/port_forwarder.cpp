#include "link/port_forwarder.hpp"

#include "link/host_screen.hpp"
#include "threads/workers.hpp"
#include "wire/sockets.hpp"

namespace envhost::link {

struct PortForwarder::Running {
  void accept_all(int listener, std::int64_t port, const Caller& caller) {
    for (;;) {
      wire::await_ready(listener, POLLIN, stopping.fd());
      Fd socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)};
      if (!socket) {
        wait_for(stopping.fd(), POLLIN, after_ms(10));  // descriptors may have run out
        continue;
      }
      connections.try_start([this, &caller, port, accepted = std::move(socket)]() mutable {
        const Fd own = std::move(accepted);
        HostScreen screen{own.get()};
        relay_through_call(own.get(), Call{.cancel_fd = stopping.fd()}.nested(ConnectPort{port}),
                           [&](Call call) {
                             call.input = &screen;
                             caller(call);
                           });
      });
    }
  }

  Flag stopping;
  std::vector<ForwardPort> forwarded;
  Workers connections{128};
  Workers listeners{64};
};

PortForwarder::PortForwarder(Caller caller) : caller_{std::move(caller)} {}

PortForwarder::~PortForwarder() { stop(); }

ForwardPort::Result PortForwarder::forward(const ForwardPort& request, const Call& call) {
  if (call.known_context().last_call) {
    throw Error{Code::unsupported,
                "the port would close together with this one call; use `envhost forward`"};
  }
  const std::lock_guard lock{mutex_};
  if (!running_) {
    running_ = std::make_unique<Running>();
  }
  for (const ForwardPort& known : running_->forwarded) {
    if (known.port == request.port &&
        (request.host_port == 0 || request.host_port == known.host_port)) {
      return {known.host_port};
    }
  }
  sockaddr_in endpoint = wire::ipv4_endpoint(INADDR_LOOPBACK, request.host_port);
  Fd listener = wire::bound_socket(SOCK_STREAM, endpoint);
  socklen_t size = sizeof endpoint;
  ::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&endpoint), &size);
  const ForwardPort made{request.port, ntohs(endpoint.sin_port)};
  if (!running_->listeners.try_start(
          [this, made, running = running_.get(), own = std::move(listener)] {
            running->accept_all(own.get(), made.port, caller_);
          })) {
    throw Error{Code::busy, "64 ports are forwarded already; use one of those"};
  }
  running_->forwarded.push_back(made);
  return {made.host_port};
}

void PortForwarder::stop() {
  const std::lock_guard lock{mutex_};
  if (running_) {
    running_->stopping.raise();
    running_.reset();
  }
}

}  // namespace envhost::link
