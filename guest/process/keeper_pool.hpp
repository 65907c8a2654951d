// The guest's keepers (keeper_protocol.hpp). Idle ones are reused, so a command pays for none.
#pragma once

#include <sys/resource.h>

#include <envhost/fd.hpp>
#include <mutex>
#include <set>
#include <vector>

namespace envhost::guest {

struct Keeper {
  pid_t pid = 0;
  Fd socket;  // closing it ends the keeper and everything beneath it
  Clock::time_point idle_since{};
};

class KeeperPool {
 public:
  KeeperPool();

  Keeper take();
  void put_back(Keeper keeper);

  // Collects ended children, and kills what a killed keeper left behind.
  void reap();
  // Ends the idle keepers beyond one that have long had no use, and says when to call it again.
  // SIGCHLD tells of a need that arises meanwhile.
  Deadline retire_idle();
  // Kills every process beneath the guest, and starts none after that.
  void end_all();

 private:
  Keeper start();

  rlim_t usual_open_files_;
  std::mutex mutex_;
  std::vector<Keeper> idle_;  // the longest idle first
  std::set<pid_t> alive_;
  bool retirement_planned_ = false;
  bool ended_ = false;
};

}  // namespace envhost::guest
