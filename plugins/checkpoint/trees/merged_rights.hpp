// Gives the paths that a merge adds the rights that they would have if the fork's work had been
// done in the workspace. A fork's copy has no access lists, and may have other owners.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// In `target`, each path that `now` lacks inherits its folder's default access list.
ObjectId with_inherited_lists(Transaction& store, const ObjectId& now, const ObjectId& target);

// In `target`, what was renamed between `base` and `fork` gets the rights that it has in `now`.
// Where both sides have set the same attribute, the fork's holds and the path goes into `clashes`.
ObjectId with_rights_of_renamed(Transaction& store, const ObjectId& base, const ObjectId& fork,
                                const ObjectId& now, const ObjectId& target,
                                std::vector<std::string>& clashes);

}  // namespace envhost::checkpoint
