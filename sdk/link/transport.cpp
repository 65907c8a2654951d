#include "link/transport.hpp"

#include <sys/socket.h>

namespace envhost::link {

std::optional<std::size_t> SocketTransport::read(std::span<char> buffer) {
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count >= 0) {
    return static_cast<std::size_t>(count);
  }
  if (errno == EAGAIN || errno == EINTR) {
    return {};
  }
  return 0;  // a reset is how a killed guest with unread input ends
}

void SocketTransport::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      throw Error{Code::unavailable, "the guest has ended"};
    } else if (!wait_for(socket_.get(), POLLOUT, after_ms(stall_ms))) {
      throw Error{Code::unavailable, "the guest has stopped answering"};
    }
  }
}

void SocketTransport::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace envhost::link
