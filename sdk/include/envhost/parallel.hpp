#pragma once

#include <sched.h>

#include <algorithm>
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

// Runs `work` once for each core, this thread included, and rethrows the first failure. Each run
// must be able to do the whole job alone, since there may be no threads to spare.
inline void in_parallel(const std::function<void()>& work) {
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
      for (int more = usable_cores() - 1; more > 0; --more) {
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

}  // namespace envhost
