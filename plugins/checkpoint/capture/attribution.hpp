// Decides whose work the differences between two states are.
//
// A file operation made exactly the changes at its own paths, and an undo those that lead to its
// target. The rest is the work of the command that is running. If several are, it may be any one's,
// and is marked as unsure. If none is, it is outside work. So are the lines that a longer-lived
// process adds to its log while a command runs.
#pragma once

#include "history/remote_workspace.hpp"
#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// A step that may have made some of the differences.
struct Claimant {
  OpenStep step;
  bool is_alive = true;  // if not, its host died, and nobody knows when it ended
  std::optional<ObjectId> target{};
  std::optional<std::int64_t> began_ms{};  // until then it waited, as for a person's permission
};

struct Share {
  std::vector<const Claimant*> owners{};  // none for outside work
  bool unsure = false;
  TreeEdits edits{};
  bool reowns = false;  // it has the changes of ownership, which no edit lists
};

struct Situation {
  Transaction& store;
  const RemoteWorkspace& workspace;
  bool processes_running;
};

// None is empty, and an undo's comes first. The last has all that the others' edits leave out.
std::vector<Share> attribute(const Situation& situation, const ObjectId& from, const ObjectId& to,
                             const std::vector<Claimant>& claimants);

bool is_named_like_a_log(const std::string& path);
std::int64_t wall_time_ms();

}  // namespace envhost::checkpoint
