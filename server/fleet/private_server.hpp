// A server that belongs to the program that started it, and leaves nothing behind.
#pragma once

#include "server/fleet/fleet.hpp"

namespace envhost::host::service {

// Undoes what was set for a shared server, and would clash or keep this one alive.
void make_private(Settings& settings);

// The first of private-1, private-2 and so on that no other server holds.
ServerFolder claim_private_folder(const fs::path& state_dir);

// While it lives, the end of standard input raises SIGTERM. At its start and its end the fleet is
// emptied, the former of what a killed server left in the folder.
class PrivateRun {
 public:
  explicit PrivateRun(Fleet& fleet);
  PrivateRun(const PrivateRun&) = delete;
  PrivateRun& operator=(const PrivateRun&) = delete;
  ~PrivateRun();

 private:
  void watch_input() const;

  Fleet& fleet_;
  Flag ending_;
  std::jthread watcher_;
};

}  // namespace envhost::host::service
