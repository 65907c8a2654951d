// Gives the paths that a merge writes the rights that they would have if the fork's work had been
// done in the workspace. A fork's copy has no access lists, and may have other owners.
#pragma once

#include "trees/ownership.hpp"

namespace envhost::checkpoint {

// A default list may have narrowed the mode of what an earlier merge added, which is no change of
// the workspace's. Returns `tree`, a state of the fork since `base`, with those narrower modes.
ObjectId with_inherited_modes(Transaction& store, const ObjectId& tree, const ObjectId& base,
                              const ObjectId& now);

struct MergedOwnership {
  Ownership wanted;
  bool has_clash = false;  // both sides have set the owner, or the same attribute
};

// For one path, as it is in the fork, in the state that the fork started from, and now. In a clash,
// what the fork set holds.
MergedOwnership merged_ownership(Transaction& store, const Entry& fork, const Entry& base,
                                 const Entry& now);

// Returns `target` with rights for each path that `now` lacks. What was renamed between `base` and
// `fork` gets those that it has in `now`, and all else inherits its folder's default access list.
// A renamed path with a clash goes into `clashes`.
ObjectId with_merged_rights(Transaction& store, const ObjectId& base, const ObjectId& fork,
                            const ObjectId& now, const ObjectId& target,
                            std::vector<std::string>& clashes);

}  // namespace envhost::checkpoint
