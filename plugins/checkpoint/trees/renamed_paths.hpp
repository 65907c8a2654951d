// Works out which paths a fork has renamed, also where it has edited them since.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// Each old path, by its new one.
using RenamedPaths = std::map<std::string, std::string>;

// A file was renamed if a new one shares at least half of its lines. A folder was renamed if it is
// gone, and a file of it has the same place in a new folder. What is in a folder that was renamed
// whole is not listed.
RenamedPaths renamed_paths(Transaction& store, const ObjectId& from, const ObjectId& to);

}  // namespace envhost::checkpoint
