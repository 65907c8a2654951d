#include <atomic>
#include <thread>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/server/served_call.hpp"
#include "wire/sockets.hpp"

namespace envhost::guest {
namespace {

// Returns false if the peer has reset the connection.
bool feed_socket(int socket, Source& source, int stop_fd) {
  std::array<char, wire::max_payload> buffer;
  try {
    for (std::size_t count = 1; count > 0;) {
      wire::await_ready(source.ready_fd(), POLLIN, stop_fd);
      count = source.read(buffer);
      wire::send_all(socket, {buffer.data(), count}, stop_fd);
    }
    ::shutdown(socket, SHUT_WR);
  } catch (const wire::ConnectionReset&) {
    return false;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its answer may still be there to read
  }
  return true;
}

// Carries a connection over the call's streams, as connect_port describes.
void stream_socket(const Fd& socket, Scope& scope) {
  Sink& sink = scope.sink();
  const Flag stop;
  const Flag is_fed;
  std::atomic<bool> was_reset = false;
  const std::jthread feeder{[&, &source = scope.source()] {
    was_reset = !feed_socket(socket.get(), source, stop.fd());
    is_fed.raise();
  }};
  try {
    std::array<char, wire::max_payload> buffer;
    for (std::size_t count = 1; count > 0;) {
      wire::await_ready(socket.get(), POLLIN, scope.call.cancel_fd);
      count = read_some(socket.get(), buffer, "the connection broke");
      sink.write(Channel::data, {buffer.data(), count});
    }
    if (wire::tcp_info_of(socket.get()).tcpi_state == TCP_CLOSE) {
      stop.raise();
      wait_for(is_fed.fd(), POLLIN, {});
    }
    if (was_reset) {
      throw wire::ConnectionReset{};
    }
    sink.write(Channel::stderr_data, "\n");
    // The wait ends too if the peer turns out to have gone.
    std::array fds{pollfd{is_fed.fd(), POLLIN, 0}, pollfd{socket.get(), 0, 0},
                   pollfd{scope.call.cancel_fd, POLLIN, 0}};
    poll_until(fds, {});
    scope.call.throw_if_cancelled();
    stop.raise();
  } catch (...) {
    stop.raise();
    wire::reset_on_close(socket.get());
    throw;
  }
}

// Empty if nothing listens there.
template <class Endpoint>
Fd connect_to(int family, const Endpoint& endpoint, int cancel_fd) {
  Fd socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  int problem = 0;
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&endpoint), sizeof endpoint) != 0) {
    problem = errno;
  }
  if (socklen_t size = sizeof problem; problem == EINPROGRESS) {
    wire::await_ready(socket.get(), POLLOUT, cancel_fd);
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &problem, &size);
  }
  wire::enable_option(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  return problem == 0 ? std::move(socket) : Fd{};
}

}  // namespace

Nothing answer(const ConnectPort& request, Scope& scope) {
  const sockaddr_in ipv4 = wire::ipv4_endpoint(INADDR_LOOPBACK, request.port);
  Fd socket = connect_to(AF_INET, ipv4, scope.call.cancel_fd);
  if (!socket) {
    // A server that is told to listen on localhost may have picked ::1.
    const sockaddr_in6 ipv6{
        .sin6_family = AF_INET6, .sin6_port = ipv4.sin_port, .sin6_addr = in6addr_loopback};
    socket = connect_to(AF_INET6, ipv6, scope.call.cancel_fd);
  }
  if (!socket) {
    throw Error{Code::not_found, "nothing listens on port " + std::to_string(request.port) +
                                     " of the environment's localhost; start the server first"};
  }
  stream_socket(socket, scope);
  return {};
}

Nothing answer(const wire::RouteNetwork& request, Scope& scope) {
  scope.session.state.gateway.set_host_ports(request.host_ports);
  return {};
}

wire::NetworkRequest answer(const wire::AwaitNetwork& /*request*/, Scope& scope) {
  return scope.session.state.gateway.await_request(scope.call.cancel_fd);
}

Nothing answer(const wire::AnswerLookup& request, Scope& scope) {
  scope.session.state.gateway.answer_lookup(request);
  return {};
}

Nothing answer(const wire::SettleConnection& request, Scope& scope) {
  const Fd socket = scope.session.state.gateway.take_connection(request.id);
  if (request.how == wire::Settlement::pass) {
    scope.served.pass_descriptor(socket.get());
  } else if (request.how == wire::Settlement::stream) {
    stream_socket(socket, scope);
  } else {
    wire::reset_on_close(socket.get());
  }
  return {};
}

}  // namespace envhost::guest
