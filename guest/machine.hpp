// What lasts as long as the guest, whichever streams come and go.
#pragma once

#include "guest/process/keeper_pool.hpp"
#include "guest/process/process_table.hpp"
#include "guest/process/running_commands.hpp"
#include "guest/process/shell_table.hpp"
#include "guest/server/event_hub.hpp"
#include "guest/watch/watch_table.hpp"

namespace envhost::guest {

struct Machine {
  EventHub events;
  KeeperPool keepers;
  RunningCommands commands;
  ShellTable shells;
  ProcessTable processes;
  WatchTable watches;

  // A lasting shell is a job too, but one that does nothing by itself.
  [[nodiscard]] bool has_running_commands() const { return Job::count() > LastingShell::count(); }
};

}  // namespace envhost::guest
