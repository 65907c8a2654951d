// Lets no call reach a new sandbox before that has the session's files.
#pragma once

#include "undo/restorer.hpp"

namespace envhost::checkpoint {

// Safe from many threads.
class SandboxGuard {
 public:
  SandboxGuard(History& history, Restorer& restorer) : history_{history}, restorer_{restorer} {}

  // Starts and seeds the sandbox if need be, and pins the call to it. While the sandbox stays the
  // same this takes no round trip, and on a backend that has none it does nothing.
  // True if the call is pinned.
  bool admit(Call& call);

 private:
  bool may_need_seeding(const Call& call);

  History& history_;
  Restorer& restorer_;
  std::atomic<bool> asked_about_sandboxes_{false};
  std::atomic<bool> store_has_sandboxes_{false};
  std::atomic<bool> is_plain_{false};
  std::mutex mutex_;
  std::optional<std::string> seeded_;
};

}  // namespace envhost::checkpoint
