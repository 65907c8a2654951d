#pragma once

#include "history/tree_diff.hpp"

namespace envhost::checkpoint {

// A unified diff in git's format, and the list of files, in about `max_bytes` together.
DiffCheckpoint::Result render_diff(ObjectDatabase& objects, const TreeDiff& diff,
                                   bool include_ignored, std::int64_t max_bytes, const Call& call);

}  // namespace envhost::checkpoint
