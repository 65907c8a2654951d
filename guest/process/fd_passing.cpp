#include "guest/process/fd_passing.hpp"

#include <sys/socket.h>

#include <cstring>

#include "guest/process/keeper.hpp"

namespace envhost::guest {
namespace {

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_passed_fds * sizeof(int))> bytes{};
};

}  // namespace

bool send_with_fds(int socket, std::string_view bytes, std::span<const int> fds) {
  Control control;
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = CMSG_SPACE(fds.size_bytes())};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(fds.size_bytes());
  std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  // No signal has a handler here, so a blocking send is never cut short.
  return ::sendmsg(socket, &message, MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
}

bool receive_with_fds(int socket, std::span<char> bytes, std::vector<Fd>& fds) {
  Control control;
  iovec data{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t count = ::recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC);
  const cmsghdr* header = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      fds.emplace_back(fd);
    }
  }
  return count == static_cast<ssize_t>(bytes.size());
}

}  // namespace envhost::guest
