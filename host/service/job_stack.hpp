#pragma once

#include <condition_variable>
#include <envhost/parallel.hpp>
#include <functional>
#include <mutex>
#include <vector>

namespace envhost::host::service {

// Jobs that may add further jobs, run on all cores.
class JobStack {
 public:
  void push(std::function<void()> job) {
    const std::lock_guard lock{mutex_};
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  }

  // Until none is left. The first failure is rethrown, and no job starts after it.
  void run() {
    if (!jobs_.empty()) {
      in_parallel([this] { work(); });
    }
  }

 private:
  void work() {
    std::unique_lock lock{mutex_};
    for (;;) {
      changed_.wait(lock, [this] { return failed_ || !jobs_.empty() || running_ == 0; });
      if (failed_ || jobs_.empty()) {
        changed_.notify_all();
        return;
      }
      const std::function<void()> job = std::move(jobs_.back());
      jobs_.pop_back();
      ++running_;
      lock.unlock();
      try {
        job();
      } catch (...) {
        lock.lock();
        failed_ = true;
        changed_.notify_all();
        throw;
      }
      lock.lock();
      --running_;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void()>> jobs_;
  int running_ = 0;
  bool failed_ = false;
};

}  // namespace envhost::host::service
