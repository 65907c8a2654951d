#pragma once

#include <envhost/operations/timeline.hpp>

#include "history/change_set.hpp"

namespace envhost::checkpoint {

// The list of files and a unified diff in git's format, in about `max_bytes` together. For a raw
// request the patch goes to the call's output instead, whole and exact.
DiffCheckpoint::Result render_diff(Transaction& store, ChangeSet changes,
                                   const DiffCheckpoint& request, std::int64_t max_bytes,
                                   const Call& call);

// The one file that the request's paths name, with each version that has at most `max_bytes`.
CompareFile::Result render_file(Transaction& store, ChangeSet changes,
                                const DiffCheckpoint& request, const CompareFile& wanted);

}  // namespace envhost::checkpoint
