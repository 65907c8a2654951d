// Works out the tree that takes a change back: a three-way merge, path by path, of the states
// before and after the change with the present.
//
// A path that is still as the change left it goes back. One that the change did not touch stays as
// it is. Text that has been edited since is merged by lines, and anything else is a conflict. A
// restore is the same merge, with the present as the state after the change.
//
// Three things are not plain paths. A renamed folder is renamed back, so that what no checkpoint
// holds comes along. A SQLite database and its journals move together or not at all. Git's state is
// merged by meaning (git_state.hpp).
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

enum class OnConflict : std::uint8_t {
  report,
  go_back,
  // For finishing or rolling back an undo: each path that is in neither state stays, and no file is
  // treated specially.
  keep_present,
};

struct RevertOptions {
  OnConflict on_conflict = OnConflict::report;
  bool is_restore = false;
  std::set<std::string> moved_refs{};  // as "GIT_FOLDER/REF"; a restore leaves them
  bool is_merge = false;
};

inline constexpr const char* rights_set_on_both_sides =
    "got one owner or attribute in the fork, and another here";

struct Conflict {
  std::string path;
  std::string reason;
};

// What reverting came upon, over one change or several.
struct RevertNotes {
  std::vector<Conflict> conflicts;
  std::vector<std::string> merged;
  std::vector<std::string> kept_refs;
  std::vector<NotCaptured> left;
  // Paths that the change made unreadable. Nothing is known of them until they have these modes
  // again.
  std::vector<std::pair<std::string, std::uint16_t>> to_reopen;
};

ObjectId revert_trees(Transaction& store, const ObjectId& before, const ObjectId& after,
                      const ObjectId& now, const RevertOptions& options, RevertNotes& notes);

}  // namespace envhost::checkpoint
