// Non-blocking I/O for a loop that carries bytes both ways, and so must never wait for one side.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::wire {

inline pollfd poll_if(bool wanted, int fd, short events) { return {wanted ? fd : -1, events, 0}; }

// Writes what a non-blocking descriptor takes, and returns the count. Empty if the reader is gone.
inline std::optional<std::size_t> write_some(int fd, std::string_view bytes) {
  const ssize_t count = ::write(fd, bytes.data(), bytes.size());
  if (count >= 0) {
    return static_cast<std::size_t>(count);
  }
  return errno == EAGAIN || errno == EINTR ? std::optional<std::size_t>{0} : std::nullopt;
}

// Reads what a non-blocking descriptor has, which may be no bytes. Gives nullopt at the end.
inline std::optional<std::string_view> read_ready(int fd, std::span<char> buffer) {
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR))) {
    return std::string_view{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }
  return {};
}

}  // namespace envhost::wire
