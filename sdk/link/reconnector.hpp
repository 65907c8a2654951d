// Reopens a lost stream in the background, before the guest assumes that its host has died.
#pragma once

#include <envhost/fd.hpp>
#include <functional>
#include <mutex>
#include <thread>

#include "threads/backoff.hpp"

namespace envhost::link {

class Reconnector {
 public:
  // `attempt` gets a cancellation descriptor, and returns true when there is no more to do.
  explicit Reconnector(std::function<bool(int)> attempt) : attempt_{std::move(attempt)} {}
  ~Reconnector() { stop(); }

  void start() {
    const std::lock_guard lock{mutex_};
    wanted_ = true;
    if (!stopped_ && !stop_) {
      if (thread_.joinable()) {
        thread_.join();
      }
      thread_ = std::thread{[this, stop_fd = stop_.emplace().fd()] { run(stop_fd); }};
    }
  }

  // After this call, start() does nothing.
  void stop() {
    std::unique_lock lock{mutex_};
    stopped_ = true;
    if (stop_) {
      stop_->raise();
    }
    lock.unlock();
    if (thread_.joinable()) {
      thread_.join();
    }
  }

 private:
  void run(int stop_fd) {
    while (take_work()) {
      try {
        for (Backoff backoff{Deadline{}, {.longest_ms = 2500}};
             backoff.wait(stop_fd) && !attempt_(stop_fd);) {
        }
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): stop() cancelled the wait
      }
    }
  }

  bool take_work() {
    const std::lock_guard lock{mutex_};
    if (stopped_ || !wanted_) {
      stop_.reset();
    }
    wanted_ = false;
    return stop_.has_value();
  }

  std::function<bool(int)> attempt_;
  std::mutex mutex_;
  bool wanted_ = false;
  bool stopped_ = false;
  std::optional<Flag> stop_;  // only while the thread has work
  std::thread thread_;
};

}  // namespace envhost::link
