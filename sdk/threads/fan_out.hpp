// Spreads one job over several threads. The calling thread always takes part, so the job is done
// even where no thread can be started.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace envhost {

// The cores that this process may use, up to 16.
inline int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::clamp(CPU_COUNT(&cores), 1, 16)
                                                           : 1;
}

// Runs `work` on that many threads, and rethrows the first failure. Each run must be able to do the
// whole job alone.
inline void in_parallel(const std::function<void()>& work, int threads = usable_cores()) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock{mutex};
      failure = failure ? failure : std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      for (int more = threads - 1; more > 0; --more) {
        helpers.emplace_back(guarded);
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do
    }
    guarded();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

// Calls `work` with each item, and begins no more after a failure. The default number of threads
// suits work that mostly waits, such as starting containers.
void for_each_in_parallel(const auto& items, const auto& work, std::size_t most_threads = 8) {
  std::atomic<std::size_t> next = 0;
  const auto take_items = [&] {
    try {
      for (std::size_t index = next++; index < items.size(); index = next++) {
        work(items[index]);
      }
    } catch (...) {
      next = items.size();
      throw;
    }
  };
  in_parallel(take_items, static_cast<int>(std::min(items.size(), most_threads)));
}

// Tasks that make more tasks. The newest runs first, so a walk of a tree holds few folders open.
template <class Task>
class TaskStack {
 public:
  void push(Task task) {
    const std::lock_guard lock{mutex_};
    tasks_.push_back(std::move(task));
    changed_.notify_one();
  }

  // Runs tasks until none is left. The first failure is rethrown, and no task starts after it. This
  // thread begins alone, since most jobs are done before another could be started.
  void run(const std::function<void(Task&)>& perform, std::size_t tasks_done_alone = 32) {
    work(perform, tasks_done_alone);
    if (!tasks_.empty()) {
      in_parallel([&] { work(perform, ~std::size_t{0}); });
    }
  }

 private:
  void work(const std::function<void(Task&)>& perform, std::size_t most) {
    std::unique_lock lock{mutex_};
    for (std::size_t done = 0; done < most; ++done) {
      changed_.wait(lock, [this] { return failed_ || !tasks_.empty() || under_way_ == 0; });
      if (failed_ || tasks_.empty()) {
        break;
      }
      Task task = std::move(tasks_.back());
      tasks_.pop_back();
      ++under_way_;
      lock.unlock();
      try {
        perform(task);
      } catch (...) {
        lock.lock();
        failed_ = true;
        changed_.notify_all();
        throw;
      }
      lock.lock();
      --under_way_;
    }
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;
  std::size_t under_way_ = 0;
  bool failed_ = false;
};

}  // namespace envhost
