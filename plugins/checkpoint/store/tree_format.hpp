// A folder as a git tree, with what git cannot hold in a note beside its entries.
// docs/checkpoints.md gives the format.
#pragma once

#include <envhost/tree_record.hpp>

#include "store/object_writer.hpp"

namespace envhost::checkpoint {

struct Entry {
  NodeState state;
  ObjectId id;  // all zeros unless it is captured

  bool operator==(const Entry&) const = default;
};

using Listing = std::map<std::string, Entry>;

class TreeBuilder {
 public:
  // In name order.
  void add(const std::string& name, const Entry& entry);
  ObjectId write(ObjectWriter& writer) &&;

 private:
  void add_to_git(const std::string& name, std::string_view mode, const ObjectId& id);

  std::vector<std::pair<std::string, std::string>> rows_;  // git's sorting key, and the row
  std::string note_;
};

// Throws DamagedStore.
Listing read_listing(ObjectDatabase& objects, const ObjectId& tree);

// Each object that a tree names, its note included, and whether that is a tree.
std::vector<std::pair<ObjectId, bool>> objects_in_tree(ObjectDatabase& objects,
                                                       const ObjectId& tree);

}  // namespace envhost::checkpoint
