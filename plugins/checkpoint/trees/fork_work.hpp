// Picks what a merge takes from a fork: its files, and its commits on branches of their own.
//
// Nothing else in a git folder comes along, since git runs what hooks and settings say.
#pragma once

#include "trees/revert.hpp"

namespace envhost::checkpoint {

struct ForkWork {
  ObjectId files;          // the fork's tree, with git folders as they were at its base
  ObjectId with_branches;  // the present, with the fork's commits
  std::vector<Conflict> left_behind;
};

struct ForkTrees {
  ObjectId base;
  ObjectId tip;
  ObjectId now;               // of the source
  bool counts_index = false;  // what only the fork's index holds is left behind
};

ForkWork work_of_fork(Transaction& store, const std::string& name, ForkTrees trees);

}  // namespace envhost::checkpoint
