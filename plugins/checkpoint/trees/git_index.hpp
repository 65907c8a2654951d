// Git's index by its meaning: which path is staged with which content. The stat data in it, which
// any `git status` may rewrite, is left out.
#pragma once

#include "trees/tree_format.hpp"

namespace envhost::checkpoint {

// A split index is the same only as its own bytes.
bool stage_the_same(Transaction& store, const Entry& one, const Entry& other);

// The ids of the blobs that `to` stages where `from` does not. None if libgit2 cannot read them.
std::vector<std::string> newly_staged(Transaction& store, const Entry& from, const Entry& to);

// Adds the paths that the index of the tree's top folder lists.
void add_tracked_paths(Transaction& store, const ObjectId& tree, std::set<std::string>& paths);

// Whether the tree's index stages content that is in neither `earlier`, the files nor a commit.
bool has_staged_only(Transaction& store, const Entry& earlier, const ObjectId& tree);

// The index `now`, with each path that differs between the other two as it is in `before`. Empty if
// such a path has been staged otherwise since, or if libgit2 cannot read them.
std::optional<Entry> revert_index(Transaction& store, const Entry& before, const Entry& after,
                                  const Entry& now);

}  // namespace envhost::checkpoint
