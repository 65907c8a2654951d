// Gives the paths that a merge adds the rights that they would have if the fork's work had been
// done in the workspace. A fork's copy has no access lists, and may have other owners.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// Returns `target` with rights for each path that `now` lacks. What was renamed between `base` and
// `fork` gets those that it has in `now`, and all else inherits its folder's default access list.
// Where both sides have set the same attribute, the fork's holds and the path goes into `clashes`.
ObjectId with_merged_rights(Transaction& store, const ObjectId& base, const ObjectId& fork,
                            const ObjectId& now, const ObjectId& target,
                            std::vector<std::string>& clashes);

}  // namespace envhost::checkpoint
