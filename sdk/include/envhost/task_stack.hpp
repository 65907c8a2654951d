// Work that makes more work, for one thread or for all cores.
#pragma once

#include <condition_variable>
#include <envhost/parallel.hpp>

namespace envhost {

// Last in, first out: a walk then holds few folders open.
template <class Task>
class TaskStack {
 public:
  void push(Task task) {
    const std::lock_guard lock{mutex_};
    tasks_.push_back(std::move(task));
    changed_.notify_one();
  }

  // Until none is left. The first failure is rethrown, and no task starts after it. It begins
  // alone, since most jobs are done before a thread could be started.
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
