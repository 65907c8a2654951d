// Decides which owners, extended attributes and hard links a workspace's files come back with.
// <envhost/path_metadata.hpp> says what it means that these are carried.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// False for a tree from a release that carried nothing. Its paths only seem to be plain.
bool knows_metadata(Transaction& store, const ObjectId& tree);

// False for such a tree too, and for a whole machine, where an owner is part of each path's state.
bool carries_owners(Transaction& store, const ObjectId& tree);

// Gives a file that is written in the place of `now` the owner and attributes of `source`.
void carry_over(Entry& file, const Entry& source, const Entry& now);
bool carry_the_same(const Entry& one, const Entry& other);

// The `inode` of a file that is to become a hard link to the one at this path.
inline std::uint64_t planned_inode_of(const std::string& path) {
  return std::hash<std::string>{}(path) | PathMetadata::planned_inode;
}

// A file that comes back may have had other names in `before` that are still there, unchanged.
// Returns `target` with the planned inode of one of those for each such file.
ObjectId with_names_that_stay(Transaction& store, const ObjectId& before, const ObjectId& now,
                              const ObjectId& target);

}  // namespace envhost::checkpoint
