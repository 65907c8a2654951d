// What the guest and a keeper say to each other. Both are the same program, so plain structs do.
//
// A keeper is a small subreaper that starts one command at a time. Whatever that command leaves
// behind, even by a double fork and setsid, stays the keeper's descendant and so can be found.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace envhost::guest {

inline constexpr std::size_t max_passed_fds = 5;
// Where a command finds the descriptors that it is given beyond the standard three.
inline constexpr int first_extra_fd = 7;

// Comes with the descriptors, and is followed by the groups and then zero-terminated strings:
// the directory, the arguments and the environment.
struct KeeperOrder {
  std::int64_t timeout_ms;
  std::int64_t memory_bytes;  // 0 is no limit, as for the next
  std::int64_t max_processes;
  std::uint32_t group_count;
  std::uint32_t argument_count;
  std::uint32_t string_bytes;
  uid_t uid;
  gid_t gid;
  bool switch_user;
  bool terminal;
  bool background;       // report the start
  bool times_leftovers;  // the timeout also holds for what the command leaves running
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
  bool empty;  // no descendant is left, and the keeper takes a new order
};

}  // namespace envhost::guest
