#pragma once

#include "history/change_set.hpp"

namespace envhost::checkpoint {

// The list of files and a unified diff in git's format, in about `max_bytes` together. For a raw
// request the patch goes to the call's output instead, whole and exact.
DiffCheckpoint::Result render_diff(Transaction& store, ChangeSet changes,
                                   const DiffCheckpoint& request, std::int64_t max_bytes,
                                   const Call& call);

}  // namespace envhost::checkpoint
