// File descriptors: their owner, and reads and writes that survive signals.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <envhost/error.hpp>
#include <limits>
#include <optional>
#include <span>
#include <utility>

namespace envhost {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_{fd} {}
  Fd(Fd&& other) noexcept : fd_{other.release()} {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  // Takes a system call's result, and throws if it failed.
  static Fd checked(int fd, std::string_view attempt) {
    if (fd < 0) {
      throw system_failure(attempt);
    }
    return Fd{fd};
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  [[nodiscard]] Fd duplicate() const {
    return checked(::fcntl(fd_, F_DUPFD_CLOEXEC, 0), "cannot copy a descriptor");
  }

  void reset(int fd = -1) {
    if (fd_ >= 0) {
      const int saved = errno;
      ::close(fd_);
      errno = saved;
    }
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

// A path that leads to what a descriptor has open, for the system calls that take only paths.
inline std::string path_of_fd(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

struct Pipe {
  Fd read;
  Fd write;

  static Pipe make() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw system_failure("cannot make a pipe");
    }
    return {Fd{ends[0]}, Fd{ends[1]}};
  }
};

inline std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("cannot make a socket pair");
  }
  return {Fd{ends[0]}, Fd{ends[1]}};
}

using Clock = std::chrono::steady_clock;
// An empty deadline never passes.
using Deadline = std::optional<Clock::time_point>;

inline Deadline after_ms(std::int64_t milliseconds) {
  return Clock::now() + std::chrono::milliseconds{milliseconds};
}

// False once the deadline has passed with nothing ready. Negative descriptors are skipped.
inline bool poll_until(std::span<pollfd> fds, Deadline deadline) {
  for (;;) {
    std::int64_t timeout = -1;
    if (deadline) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
      timeout = std::clamp<std::int64_t>(left.count(), 0, std::numeric_limits<int>::max());
    }
    const int ready = ::poll(fds.data(), fds.size(), static_cast<int>(timeout));
    if (ready >= 0) {
      return ready > 0;
    }
    if (errno != EINTR) {
      throw system_failure("cannot wait");
    }
  }
}

inline bool wait_for(int fd, short events, Deadline deadline = {}) {
  pollfd one{fd, events, 0};
  return poll_until({&one, 1}, deadline);
}

inline bool is_readable(int fd) { return fd >= 0 && wait_for(fd, POLLIN, after_ms(0)); }

inline void set_nonblocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

// Waits for at least one byte, also on a non-blocking descriptor. 0 is the end.
inline std::size_t read_some(int fd, std::span<char> buffer,
                             std::string_view attempt = "cannot read") {
  for (;;) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count >= 0) {
      return static_cast<std::size_t>(count);
    }
    if (errno == EAGAIN) {
      wait_for(fd, POLLIN);
    } else if (errno != EINTR) {
      throw system_failure(attempt);
    }
  }
}

// Reads to the end, or until more than `most` bytes have come.
inline std::string read_all(int fd, std::size_t most, std::string_view attempt = "cannot read") {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (bytes.size() <= most) {
    const std::size_t count = read_some(fd, buffer, attempt);
    if (count == 0) {
      break;
    }
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

inline void write_all(int fd, std::string_view bytes, std::string_view attempt = "cannot write") {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_for(fd, POLLOUT);
    } else if (errno != EINTR) {
      throw system_failure(attempt);
    }
  }
}

// A flag that poll can wait for: cancellation, or one thread waking another.
class Flag {
 public:
  Flag() : fd_{Fd::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")} {}

  void raise() const { ::eventfd_write(fd_.get(), 1); }
  void lower() const {
    eventfd_t ignored = 0;
    ::eventfd_read(fd_.get(), &ignored);
  }
  [[nodiscard]] bool raised() const { return is_readable(fd_.get()); }
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

}  // namespace envhost
