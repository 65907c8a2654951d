#include "server/http/socket.hpp"

#include "server/http/message.hpp"

namespace envhost::host::http {
namespace {

Socket::Outcome outcome_of(ssize_t count, short events) {
  if (count >= 0) {
    return {.count = static_cast<std::size_t>(count)};
  }
  return {.wait_for = errno == EAGAIN || errno == EINTR ? events : short{0}};
}

}  // namespace

Socket::Outcome Socket::try_read(std::span<char> buffer) {
  return outcome_of(::recv(fd(), buffer.data(), buffer.size(), 0), POLLIN);
}

Socket::Outcome Socket::try_write(std::string_view bytes) {
  return outcome_of(::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
}

void Socket::end_output() { ::shutdown(fd(), SHUT_WR); }

void Socket::wait(short events, Deadline deadline, int cancel_fd) const {
  std::array fds{pollfd{fd(), events, 0}, pollfd{cancel_fd, POLLIN, 0}};
  if (!poll_until(fds, deadline)) {
    throw Refusal{408, Code::cancelled, "the client was too slow for [server] client_timeout"};
  }
  if (fds[1].revents != 0) {
    throw Refusal{409, Code::cancelled, "the call was cancelled"};
  }
}

std::size_t Socket::read(std::span<char> buffer, Deadline deadline, int cancel_fd) {
  for (;;) {
    const Outcome outcome = try_read(buffer);
    if (outcome.wait_for == 0) {
      return outcome.count;
    }
    wait(outcome.wait_for, deadline, cancel_fd);
  }
}

void Socket::write(std::string_view bytes, std::int64_t stall_ms, int cancel_fd) {
  while (!bytes.empty()) {
    const Outcome outcome = try_write(bytes);
    if (outcome.wait_for != 0) {
      wait(outcome.wait_for, after_ms(stall_ms), cancel_fd);
    } else if (outcome.count == 0) {
      throw Error{Code::cancelled, "the client has gone"};
    }
    bytes.remove_prefix(outcome.count);
  }
}

}  // namespace envhost::host::http
