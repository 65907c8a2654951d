// What an undo has written must be on the disk before the log says that it is done. Otherwise a
// power cut would leave empty files, which would pass for a person's work.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// Syncs the paths in which the trees differ, in a workspace that is a folder of the host.
void sync_workspace(Transaction& store, const std::string& workspace, const ObjectId& from,
                    const ObjectId& to);

}  // namespace envhost::checkpoint
