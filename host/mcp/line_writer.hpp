// Writes whole lines from many threads, in the order given. Only one of them waits for the reader.
#pragma once

#include <condition_variable>
#include <envhost/fd.hpp>
#include <envhost/limits.hpp>
#include <mutex>

namespace envhost::host::mcp {

class LineWriter {
 public:
  static constexpr std::size_t max_backlog_bytes = 32 * limits::mib;

  // Borrows a non-blocking descriptor.
  explicit LineWriter(int fd) : fd_{fd} {}

  // Waits only when the reader has fallen a whole backlog behind.
  void queue(std::string line) {
    line += '\n';
    std::unique_lock lock{mutex_};
    has_room_.wait(lock, [this] { return !writing_ || backlog_.size() < max_backlog_bytes; });
    if (backlog_.empty()) {
      backlog_ = std::move(line);
    } else {
      backlog_ += line;
    }
  }

  // Writes what is queued, unless another thread is at it. False if the reader is gone.
  bool flush() {
    std::unique_lock lock{mutex_};
    while (!writing_ && !backlog_.empty()) {
      const std::string lines = std::exchange(backlog_, {});
      const bool was_open = open_;
      writing_ = true;
      has_room_.notify_all();
      lock.unlock();
      const bool written = was_open && write(lines);
      lock.lock();
      writing_ = false;
      open_ = written;
    }
    return open_;
  }

  // Stops all waiting for the reader.
  void abandon() { abandoned_.raise(); }

 private:
  [[nodiscard]] bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(fd_, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(count));
      } else if (errno != EINTR && (errno != EAGAIN || !wait_for_room())) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool wait_for_room() const {
    std::array fds{pollfd{fd_, POLLOUT, 0}, pollfd{abandoned_.fd(), POLLIN, 0}};
    poll_until(fds, {});
    return fds[1].revents == 0;
  }

  int fd_;
  Flag abandoned_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::string backlog_;
  bool writing_ = false;
  bool open_ = true;
};

}  // namespace envhost::host::mcp
