// Small helpers for the TCP sockets that are relayed into and out of an environment.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <envhost/fd.hpp>

namespace envhost::wire {

inline sockaddr_in ipv4_endpoint(std::uint32_t address, std::int64_t port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(address)}};
}

inline void enable_option(int socket, int level, int option) {
  const int yes = 1;
  ::setsockopt(socket, level, option, &yes, sizeof yes);
}

// Returns a non-blocking socket. One for TCP is listening already.
inline Fd bound_socket(int type, const sockaddr_in& endpoint) {
  Fd socket{::socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (socket && type == SOCK_STREAM) {
    enable_option(socket.get(), SOL_SOCKET, SO_REUSEADDR);
    enable_option(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  }
  if (!socket ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&endpoint), sizeof endpoint) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), SOMAXCONN) != 0)) {
    const int number = errno;
    const std::string port = std::to_string(ntohs(endpoint.sin_port));
    throw number == EADDRINUSE
        ? Error{Code::busy, "the port " + port + " is in use; choose another"}
        : system_failure("cannot listen on port " + port, number);
  }
  return socket;
}

// The peer then learns that the connection broke, and does not take a cut for the end.
inline void reset_on_close(int socket) {
  const linger now{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &now, sizeof now);
}

inline void await_ready(int fd, short events, int cancel_fd) {
  std::array fds{pollfd{fd, events, 0}, pollfd{cancel_fd, POLLIN, 0}};
  poll_until(fds, {});
  if (fds[1].revents != 0) {
    throw Error{Code::cancelled, "the connection was cancelled"};
  }
}

// The kernel tells of a reset once. If a write was told, the next read looks like a proper end.
struct ConnectionReset : Error {
  ConnectionReset() : Error{system_failure("the connection broke", ECONNRESET)} {}
};

inline tcp_info tcp_info_of(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

// A peer that has closed looks like one that only sends no more, until a probe tells them apart.
inline void probe_when_idle(int socket) {
  const int seconds = 20;
  enable_option(socket, SOL_SOCKET, SO_KEEPALIVE);
  ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

inline void send_all(int socket, std::string_view bytes, int cancel_fd) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      await_ready(socket, POLLOUT, cancel_fd);
    } else if (errno == ECONNRESET) {
      throw ConnectionReset{};
    } else {
      throw system_failure("the connection broke");
    }
  }
}

}  // namespace envhost::wire
