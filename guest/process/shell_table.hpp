// The lasting shells, by id and user.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "guest/process/lasting_shell.hpp"

namespace envhost::guest {

class ShellTable {
 public:
  // Commands of one shell id take turns. A shell that has ended is replaced.
  ShellOutcome run(const ExecuteCommand& request, Scope& scope, Sink& sink);

 private:
  struct Slot {
    std::timed_mutex turn;
    std::unique_ptr<LastingShell> shell;
  };

  std::shared_ptr<Slot> slot_for(const std::string& id, uid_t user);

  std::mutex mutex_;
  std::map<std::pair<std::string, uid_t>, std::shared_ptr<Slot>> slots_;
};

}  // namespace envhost::guest
