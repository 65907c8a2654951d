// One budget of threads, and so of memory, for all the checkpoints that a process takes and
// restores.
#pragma once

#include "threads/fan_out.hpp"

namespace envhost::checkpoint {

class SpareWorkers {
 public:
  explicit SpareWorkers(std::size_t wanted) {
    for (; count_ < wanted && spare().fetch_sub(1) > 0; ++count_) {
    }
    spare() += count_ < wanted ? 1 : 0;
  }
  SpareWorkers(const SpareWorkers&) = delete;
  SpareWorkers& operator=(const SpareWorkers&) = delete;
  ~SpareWorkers() { spare() += static_cast<int>(count_); }

  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  static std::atomic<int>& spare() {
    static std::atomic<int> threads{std::min(usable_cores(), 5)};
    return threads;
  }

  std::size_t count_ = 0;
};

// Calls `work` with each item. The caller's thread always works, and the others are shared by all
// environments, so that none ever waits for another.
void for_each_with_spare_workers(const auto& items, const auto& work) {
  const SpareWorkers workers{items.empty() ? 0 : items.size() - 1};
  for_each_in_parallel(items, work, workers.count() + 1);
}

}  // namespace envhost::checkpoint
