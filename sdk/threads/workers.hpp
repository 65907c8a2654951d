// Runs each job on a thread of its own, for jobs that block for long, such as a connection's.
#pragma once

#include <atomic>
#include <envhost/error.hpp>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

namespace envhost {

// Safe from many threads. The destructor waits for all jobs, so cancel them first.
class Workers {
 public:
  explicit Workers(std::size_t most) : most_{most} {}

  // Returns false if too many are running. A job's exception ends that job alone.
  template <class Job>
  bool try_start(Job job) {
    const std::lock_guard lock{mutex_};
    std::erase_if(workers_, [](const Worker& worker) { return worker.is_done.load(); });
    if (workers_.size() >= most_) {
      return false;
    }
    Worker& worker = workers_.emplace_back();
    try {
      worker.thread = std::jthread{[&worker, job = std::move(job)]() mutable {
        try {
          job();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        }
        worker.is_done = true;
      }};
    } catch (const std::system_error&) {
      workers_.pop_back();
      return false;
    }
    return true;
  }

 private:
  struct Worker {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  std::size_t most_;
  std::mutex mutex_;
  std::list<Worker> workers_;
};

}  // namespace envhost
