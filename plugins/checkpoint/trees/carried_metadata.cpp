#include "trees/carried_metadata.hpp"

namespace envhost::checkpoint {
namespace {

bool is_of_a_machine(const Entry& entry) {
  return entry.state.metadata && !entry.state.metadata->is_carried();
}

PathMetadata carried_by(const Entry& entry, std::uint64_t inode) {
  PathMetadata metadata = entry.state.metadata ? *entry.state.metadata : PathMetadata::plain();
  metadata.inode = inode;
  return metadata;
}

std::uint64_t carried_inode(const Entry& entry) {
  return entry.state.metadata && entry.state.metadata->is_carried() ? entry.state.metadata->inode
                                                                    : 0;
}

}  // namespace

bool knows_metadata(Transaction& store, const ObjectId& tree) {
  return entry_at(store, tree, top_path).state.metadata != nullptr;
}

bool carries_owners(Transaction& store, const ObjectId& tree) {
  const Entry top = entry_at(store, tree, top_path);
  return top.state.metadata && !is_of_a_machine(top);
}

bool carry_the_same(const Entry& one, const Entry& other) {
  return carried_by(one, 0) == carried_by(other, 0);
}

// With no metadata at all, the file would get the owner of the one that it replaces.
void carry_over(Entry& file, const Entry& source, const Entry& now) {
  if ((source.state.metadata || now.state.metadata || file.state.metadata) &&
      !is_of_a_machine(file) && !is_of_a_machine(source)) {
    file.state.metadata = PathMetadata::shared(carried_by(source, carried_inode(file)));
  }
}

ObjectId with_names_that_stay(Transaction& store, const ObjectId& before, const ObjectId& now,
                              const ObjectId& target) {
  const auto key_of = [](const Entry& file) {
    return std::tuple{carried_inode(file), file.id, file.state.mode};
  };
  std::map<decltype(key_of({})), TreeEdits> written;
  const std::vector<Difference> differences = diff_trees(store, now, target);
  std::set<const Difference*> renamed;
  for (const Rename& rename : find_renames(store, differences)) {
    renamed.insert(rename.to);
  }
  for (const Difference& difference : differences) {
    // A folder is renamed back with its files, but only as long as its tree is not edited.
    if (difference.to.is_folder() && renamed.contains(&difference)) {
      continue;
    }
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      if (carried_inode(leaf.to) != 0) {
        written[key_of(leaf.to)][leaf.path] = leaf.to;
      }
    });
  }
  if (written.empty()) {
    return target;
  }
  TreeEdits edits;
  for_each_leaf(store, {"", {}, Entry::folder(before)}, [&](const Difference& leaf) {
    const auto file = written.find(key_of(leaf.to));
    if (file == written.end() || file->second.contains(leaf.path)) {
      return;
    }
    if (const Entry stays = entry_at(store, target, leaf.path);
        are_same(store, stays, leaf.to) && carry_the_same(stays, leaf.to)) {
      for (auto [path, entry] : file->second) {
        entry.state.metadata = PathMetadata::shared(carried_by(entry, planned_inode_of(leaf.path)));
        edits[path] = entry;
      }
      written.erase(file);
    }
  });
  return edit_tree(store, target, edits);
}

}  // namespace envhost::checkpoint
