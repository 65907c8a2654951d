// A checkout's files and index belong to the commit that its HEAD names. Taking back refs one by
// one can part them, so these functions look at whole checkouts.
#pragma once

#include "trees/git_state.hpp"
#include "trees/revert.hpp"

namespace envhost::checkpoint {

// A git folder before and after a change, now, and as it would be without the change.
struct GitFolderVersions {
  const Listing& before;
  const Listing& after;
  const Listing& now;
  const Listing& result;
};

// Paths start at the git folder. `workspace` is the whole tree after the change.
std::vector<Conflict> harmed_checkouts(Transaction& store, const GitFolderVersions& folder,
                                       const ObjectId& workspace);

// The refs that the repository's linked worktrees have checked out.
std::set<std::string> branches_of_worktrees(Transaction& store, const Listing& git_folder);

}  // namespace envhost::checkpoint
