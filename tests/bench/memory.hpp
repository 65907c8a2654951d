// The memory of the envhost processes beneath this one: host, guests and keepers, not commands.
#pragma once

#include <functional>

namespace envhost::bench {

// In MiB. RSS counts a shared page once for each process, PSS once in all.
struct Memory {
  double rss = 0;
  double pss = 0;
  int processes = 0;
  int threads = 0;
  int descriptors = 0;
};

Memory memory_now();
// These two count any program, and also threads and descriptors.
Memory footprint_of(long pid);
Memory footprint_of_descendants();
// RSS is the sum of the kernel's high-water marks. PSS has none, so it is sampled.
Memory peak_memory_during(const std::function<void()>& work);

}  // namespace envhost::bench
