// The memory of the envhost processes beneath this one: host, guests and keepers, not commands.
#pragma once

#include <functional>

namespace envhost::bench {

// In MiB. RSS counts a shared page once for each process, PSS once in all.
struct Memory {
  double rss = 0;
  double pss = 0;
  int processes = 0;
};

Memory memory_now();
// RSS is the sum of the kernel's high-water marks. PSS has none, so it is sampled.
Memory peak_memory_during(const std::function<void()>& work);

}  // namespace envhost::bench
