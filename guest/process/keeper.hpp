// Keepers: the processes that run the guest's commands.
//
// A timeout or a cancellation must end everything that a command started, but a process can leave
// its process group and its session. A keeper is a small subreaper that starts one command at a
// time. Whatever that command leaves behind, even by a double fork and setsid, stays the keeper's
// descendant and so can be found.
//
// The guest sends a KeeperRequest over a socket and gets KeeperReports back. Both ends are the same
// program, so the messages are plain structs.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <envhost/fd.hpp>
#include <mutex>
#include <set>
#include <vector>

namespace envhost::guest {

inline constexpr std::size_t max_passed_fds = 5;
// Where a command finds the descriptors that it is given beyond the standard three.
inline constexpr int first_extra_fd = 7;

// A request comes with the descriptors. The groups follow it, and then zero-terminated strings: the
// directory, the arguments and the environment.
struct KeeperRequest {
  std::int64_t timeout_ms;
  std::int64_t memory_bytes;  // 0 is no limit, here and in max_processes
  std::int64_t max_processes;
  std::uint32_t group_count;
  std::uint32_t argument_count;
  std::uint32_t string_bytes;
  uid_t uid;
  gid_t gid;
  bool switch_user;
  bool terminal;
  bool background;                  // report the start
  bool timeout_covers_descendants;  // it also kills what the command leaves running
};

struct KeeperReport {
  enum class Kind : std::uint8_t {
    started,      // value is the pid
    cannot_fork,  // value is errno, as for the next three
    cannot_switch,
    cannot_enter,
    cannot_execute,
    exited,  // value is the exit code
    emptied,
  };

  Kind kind;
  int value;
  bool timed_out;
  bool empty;  // no descendant is left, and the keeper takes a new request
};

// The keeper's main loop. It serves requests on standard input, and at the end of that input kills
// every descendant and exits.
[[noreturn]] void run_keeper(rlim_t open_files);

struct Keeper {
  pid_t pid = 0;
  Fd socket;  // closing it ends the keeper and everything beneath it
  Clock::time_point idle_since{};
};

// Idle keepers are reused, so that a command seldom waits for one to start.
class KeeperPool {
 public:
  KeeperPool();

  Keeper take();
  void put_back(Keeper keeper);

  // Collects ended children, wakes stopped ones, and kills what a killed keeper left behind.
  void reap();
  // Ends the keepers that have long been idle, except one, and returns when to call it again. If a
  // call is needed sooner, put_back() wakes the main thread with SIGCHLD.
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
