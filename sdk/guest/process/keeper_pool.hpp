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
};

class KeeperPool {
 public:
  KeeperPool();

  Keeper take();
  void put_back(Keeper keeper);

  // Collects ended children, and kills what a killed keeper left behind.
  void reap();
  // Kills every process beneath the guest, and starts none after that.
  void end_all();

 private:
  Keeper start();

  rlim_t usual_open_files_;
  std::mutex mutex_;
  std::vector<Keeper> idle_;
  std::set<pid_t> alive_;
  bool ended_ = false;
};

}  // namespace envhost::guest
