// The files of an undo that a power cut has left with their names, and without all of their bytes.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// The workspace was on its way from `from` to `to`, and is at `now`. The edits complete each file
// that holds nothing but blocks of its version in `to`, and blocks of zeros.
TreeEdits mend_torn_files(Transaction& store, const ObjectId& from, const ObjectId& to,
                          const ObjectId& now);

}  // namespace envhost::checkpoint
