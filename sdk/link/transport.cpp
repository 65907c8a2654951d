#include "link/transport.hpp"

#include <sys/socket.h>

#include <cstring>

namespace envhost::link {

std::optional<std::size_t> SocketTransport::read(std::span<char> buffer) {
  // There is room for one descriptor. The kernel closes any others.
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  iovec data{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t count = ::recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count >= 0) {
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr &&
                                                         header->cmsg_type == SCM_RIGHTS &&
                                                         header->cmsg_len == control.size()) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
      received_.emplace_back(fd);
      received_.resize(std::min<std::size_t>(received_.size(), 4));  // an honest guest needs one
    }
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

Fd SocketTransport::take_descriptor() {
  Fd oldest;
  if (!received_.empty()) {
    oldest = std::move(received_.front());
    received_.erase(received_.begin());
  }
  return oldest;
}

void SocketTransport::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace envhost::link
