// The part of GuestBackend that serves the network middleware. None of these calls starts a guest.
#include "link/guest_backend.hpp"
#include "wire/sockets.hpp"

namespace envhost::link {
namespace {

bool is_tcp_socket(const Fd& fd) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  return ::getsockopt(fd.get(), SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
         protocol == IPPROTO_TCP;
}

}  // namespace

void GuestBackend::offer_routing(std::function<void()> isolate) {
  offer<wire::RouteNetwork>([this, isolate = std::move(isolate)](const auto& routes, Call& call) {
    const auto lifecycle = lock_lifecycle(call);
    if (!routes_ && state().status != Status::initializing) {
      throw Error{Code::unsupported, "the environment has started with another network"};
    }
    if (!routes_) {
      isolate();
    }
    if (const auto connection =
            state().status == Status::connected ? current_connection() : nullptr) {
      connection->call(call);
    }
    routes_ = routes;
    return Nothing{};
  });
  offer<wire::AwaitNetwork>([this](auto, Call& call) {
    return from_object<wire::NetworkRequest>(await_connection(call)->call(call).object());
  });
  offer<wire::AnswerLookup>([this](auto, Call& call) {
    current_connection()->call(call);
    return Nothing{};
  });
  offer<wire::CarryConnection>([this](const auto& request, Call& call) {
    carry(request, call);
    return Nothing{};
  });
}

std::shared_ptr<Connection> GuestBackend::current_connection() const {
  const std::lock_guard lock{mutex_};
  return connection_ ? connection_ : throw Error{Code::unavailable, "the guest has ended"};
}

std::shared_ptr<Connection> GuestBackend::await_connection(const Call& call) {
  for (;;) {
    std::unique_lock lock{mutex_};
    if (connection_ && state_.status == Status::connected) {
      return connection_;
    }
    const auto changed = std::make_shared<Flag>();
    on_connected_ = changed;
    lock.unlock();
    wire::await_ready(changed->fd(), POLLIN, call.cancel_fd);
  }
}

void GuestBackend::carry(const wire::CarryConnection& request, const Call& call) {
  using wire::Settlement;
  const auto settle = [&](Settlement how) {
    return call.nested(wire::SettleConnection{request.id, how});
  };
  if (!request.socket) {
    current_connection()->call(settle(Settlement::reset));
    return;
  }
  const auto outside = static_cast<int>(*request.socket);
  if (!passes_sockets_) {
    relay_through_call(outside, settle(Settlement::stream),
                       [this](const Call& inner) { current_connection()->call(inner); });
    return;
  }
  Fd inside;
  current_connection()->call(settle(Settlement::pass), &inside);
  if (!is_tcp_socket(inside)) {
    throw Error{Code::unavailable, "the guest passed no socket"};
  }
  set_nonblocking(inside.get());
  relay_between(inside.get(), outside, call.cancel_fd);
}

}  // namespace envhost::link
