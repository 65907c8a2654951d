// A source that can tell when a read would not wait. A socket cannot: what has come may be only a
// chunk's frame or half a TLS record. So a thread reads one piece ahead.
#pragma once

#include <condition_variable>
#include <envhost/call.hpp>
#include <thread>

#include "host/core/any_of.hpp"

namespace envhost::host::http {

class ReadAhead final : public Source {
 public:
  using Read = std::function<std::size_t(std::span<char> buffer, int cancel_fd)>;

  ReadAhead(Read read, int cancel_fd)
      : either_{{stop_.fd(), EPOLLIN}, {cancel_fd, EPOLLIN}},
        thread_{[this, read = std::move(read)] { run(read); }} {}

  ~ReadAhead() override {
    {
      const std::scoped_lock lock{mutex_};
      stop_.raise();
      changed_.notify_all();
    }
    thread_.join();
  }

  std::size_t read(std::span<char> buffer) override {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !piece_.empty() || has_ended_; });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    const std::size_t count = piece_.copy(buffer.data(), buffer.size());
    piece_.remove_prefix(count);
    if (piece_.empty() && !has_ended_) {
      ready_.lower();
      changed_.notify_all();
    }
    return count;
  }

  [[nodiscard]] int ready_fd() const override { return ready_.fd(); }

 private:
  void run(const Read& read) {
    for (bool goes_on = true; goes_on;) {
      std::size_t count = 0;
      std::exception_ptr failure;
      try {
        count = read(buffer_, either_.fd());
      } catch (...) {
        failure = std::current_exception();
      }
      std::unique_lock lock{mutex_};
      piece_ = {buffer_.data(), count};
      failure_ = failure;
      has_ended_ = count == 0;
      ready_.raise();
      changed_.notify_all();
      changed_.wait(lock, [this] { return piece_.empty() || stop_.raised(); });
      goes_on = !has_ended_ && !stop_.raised();
    }
  }

  Flag ready_;
  Flag stop_;
  AnyOf either_;
  std::array<char, 65536> buffer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string_view piece_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace envhost::host::http
