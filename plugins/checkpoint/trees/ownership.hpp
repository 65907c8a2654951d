// Finds the paths of a workspace that got another owner or other extended attributes, as by `chown`
// or `setfacl`. Trees that differ only so are the same to diff_trees(), because another sandbox may
// see other ids for the same files. Within one step the ids are of one sandbox, so there it counts.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

struct Ownership {
  std::uint32_t uid = PathMetadata::as_folder;
  std::uint32_t gid = PathMetadata::as_folder;
  std::string attributes{};

  bool operator==(const Ownership&) const = default;
};

// What the entry does not name, it has from its folder.
Ownership ownership_of(const Entry& entry, const Ownership& folder = {});
// The rest of the entry's metadata stays.
void set_ownership(Entry& entry, const Ownership& ownership);

// Each attribute's value in base64, by its name. The mark of a list that was cut has no name.
using Attributes = std::map<std::string, std::optional<std::string>>;
Attributes attributes_of(const Ownership& ownership);
std::string text_of(const Attributes& attributes);

// A three-way merge that takes back the way from `before` to `after`. The owner and each attribute
// count on their own. One that someone has set since stays, unless the merge overrules that.
class OwnershipMerge {
 public:
  OwnershipMerge(const Ownership& before, const Ownership& after, const Ownership& now,
                 bool overrules);

  Ownership wanted;
  bool has_owner_clash = false;
  bool has_attribute_clash = false;
};

// What an undo is to do to one path.
struct OwnerChange {
  NodeState state;  // as it is now
  Ownership present;
  Ownership wanted;
  // No step changed just this, so it is done as far as the user may, as for a file that comes back.
  bool is_optional = false;
};
using OwnerChanges = std::map<std::string, OwnerChange>;

// In the order of their paths. A file that was replaced is left out, since it comes back whole.
std::vector<Difference> diff_owners(Transaction& store, const ObjectId& from, const ObjectId& to);

// The paths whose change of ownership could not be taken back as it was made.
struct OwnerObstacles {
  std::vector<std::string> gone;
  std::vector<std::string> set_since;
};

// Adds what takes back the way from `before` to `after`, as OwnershipMerge has it. Call it for the
// newest step first.
OwnerObstacles revert_owners(Transaction& store, const ObjectId& before, const ObjectId& after,
                             const ObjectId& now, const PathFilter& filter, bool overrules,
                             OwnerChanges& changes);

// A file that is written anew on the way from `now` to `target` needs no change of its own.
void leave_out_rewritten(Transaction& store, const ObjectId& now, const ObjectId& target,
                         OwnerChanges& changes);

// What was renamed between `before` and `after` is moved back as it is. This adds the owner that it
// would get if it were written anew, unless someone has given it another since.
void revert_owners_of_renamed(Transaction& store, const ObjectId& before, const ObjectId& after,
                              const ObjectId& now, const ObjectId& target, OwnerChanges& changes);

}  // namespace envhost::checkpoint
