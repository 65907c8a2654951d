// Room for a bulk transfer. With the usual buffers, the two ends wake each other for every chunk,
// which costs more than the copying. Where the system refuses, the transfer is only slower.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <cstddef>

namespace envhost {

inline constexpr int wide_buffer_bytes = 1024 * 1024;

inline void widen_socket(int fd) {
  ::setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &wide_buffer_bytes, sizeof wide_buffer_bytes);
}

// Linux limits the pipe memory of each user, so a pipe is widened only after it has carried 4 MiB.
class PipeWidener {
 public:
  void count(int fd, std::size_t bytes) {
    constexpr std::size_t bulk = std::size_t{4} * wide_buffer_bytes;
    if (passed_ < bulk && passed_ + bytes >= bulk) {
      ::fcntl(fd, F_SETPIPE_SZ, wide_buffer_bytes);
    }
    passed_ += bytes;
  }

 private:
  std::size_t passed_ = 0;
};

}  // namespace envhost
