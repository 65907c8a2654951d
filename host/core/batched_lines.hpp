// Writes lines from a thread of its own, a few times a second. Nobody waits for the reader, and a
// busy server does not wake that thread for each line.
#pragma once

#include <condition_variable>
#include <envhost/fd.hpp>
#include <thread>

namespace envhost::host {

// Safe from many threads. It lasts as long as the process, since its reader may never come back.
class BatchedLines {
 public:
  explicit BatchedLines(int fd) {
    std::thread{[this, fd] { run(fd); }}.detach();
  }
  ~BatchedLines() = delete;

  void add(std::string_view line) {
    const std::scoped_lock lock{mutex_};
    if (waiting_.size() + line.size() < most_bytes) {
      waiting_.append(line) += '\n';
      if (std::exchange(is_idle_, false)) {
        changed_.notify_all();
      }
    }
  }

  void flush(Clock::duration patience) {
    std::unique_lock lock{mutex_};
    is_flushing_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, patience, [this] { return is_idle_; });
  }

 private:
  static constexpr std::size_t most_bytes = 1 << 20;

  [[noreturn]] void run(int fd) {
    for (std::unique_lock lock{mutex_};;) {
      changed_.wait(lock, [this] { return !is_idle_; });
      const std::string lines = std::exchange(waiting_, {});
      lock.unlock();
      try {
        write_all(fd, lines);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is nobody to tell
      }
      lock.lock();
      changed_.wait_for(lock, std::chrono::milliseconds{50}, [this] { return is_flushing_; });
      is_idle_ = waiting_.empty();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  bool is_idle_ = true;
  bool is_flushing_ = false;
};

}  // namespace envhost::host
