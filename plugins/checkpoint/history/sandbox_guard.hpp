// Lets no call reach a new sandbox before that has the session's files.
#pragma once

#include "history/history.hpp"

namespace envhost::checkpoint {

// Safe from many threads.
class SandboxGuard {
 public:
  SandboxGuard(const Setup& setup, History& history) : setup_{setup}, history_{history} {}

  // Starts and seeds the sandbox if need be, and pins the call to it. While the sandbox stays the
  // same this takes no round trip, and on a backend that has none it does nothing.
  // True if the call is pinned.
  bool admit(Call& call);

 private:
  const Setup& setup_;
  History& history_;
  std::atomic<bool> is_plain_{false};
  std::mutex mutex_;
  std::optional<std::string> seeded_;
};

}  // namespace envhost::checkpoint
