#include "trees/merged_rights.hpp"

#include "paths/access_lists.hpp"
#include "trees/carried_metadata.hpp"
#include "trees/ownership.hpp"

namespace envhost::checkpoint {
namespace {

// The guest sets the mode afterwards, which limits the list as inheritance does.
Entry inheriting(Transaction& store, Entry entry, const std::string& list) {
  if (!entry.is_file() && !entry.is_folder()) {
    return entry;
  }
  Ownership ownership = ownership_of(entry);
  Attributes attributes = attributes_of(ownership);
  if (attributes.contains(access_list) || attributes.contains(default_access_list) ||
      attributes.contains("")) {
    return entry;
  }
  attributes[access_list] = list;
  if (entry.is_folder()) {
    attributes[default_access_list] = list;
    Listing listing = read_listing(store, entry);
    for (auto& [name, inner] : listing) {
      inner = inheriting(store, inner, list);
    }
    entry.id = write_listing(store, listing);
  }
  ownership.attributes = text_of(attributes);
  set_ownership(entry, ownership);
  return entry;
}

// One renamed path, in each of the merge's three states.
struct Renamed {
  Entry base;
  Entry fork;
  Entry now;
};

Entry with_present_rights(Transaction& store, Entry entry, const Renamed& path, bool& has_clash) {
  if (!entry.state.is_captured() || entry.state.kind != path.now.state.kind) {
    return entry;
  }
  const OwnershipMerge merge{ownership_of(path.fork), ownership_of(path.base),
                             ownership_of(path.now), /*overrules=*/true};
  has_clash = has_clash || merge.has_attribute_clash;
  set_ownership(entry, merge.wanted);
  if (entry.is_folder()) {
    entry.state.mode = path.now.state.mode;
    Listing listing = read_listing(store, entry);
    const Listing forked = read_listing(store, path.fork);
    const Listing present = read_listing(store, path.now);
    for (auto& [name, inner] : listing) {
      inner = with_present_rights(
          store, inner, {forked.get(name), forked.get(name), present.get(name)}, has_clash);
    }
    entry.id = write_listing(store, listing);
  }
  return entry;
}

// Whole folders where they were renamed whole, and all else file by file.
std::vector<Difference> units_of_renaming(Transaction& store, const ObjectId& from,
                                          const ObjectId& to) {
  const std::vector<Difference> differences = diff_trees(store, from, to);
  std::set<const Difference*> whole;
  for (const auto& [old_place, new_place] : find_renames(store, differences)) {
    whole.insert({old_place, new_place});
  }
  std::vector<Difference> units;
  for (const Difference& difference : differences) {
    if (whole.contains(&difference)) {
      units.push_back(difference);
    } else {
      for_each_leaf(store, difference, [&](const Difference& leaf) { units.push_back(leaf); });
    }
  }
  return units;
}

}  // namespace

ObjectId with_inherited_lists(Transaction& store, const ObjectId& now, const ObjectId& target) {
  if (!carries_owners(store, now)) {
    return target;
  }
  std::map<std::string, std::optional<std::string>> lists;  // by folder
  TreeEdits edits;
  for (const Difference& path : diff_trees(store, now, target)) {
    if (!path.from.is_absent()) {
      continue;
    }
    const auto [known, is_new] = lists.try_emplace(parent_path(path.path));
    auto& [folder, list] = *known;
    if (is_new) {
      const Entry entry = entry_at(store, now, folder.empty() ? top_path : folder);
      list = attributes_of(ownership_of(entry))[default_access_list];
    }
    if (list) {
      edits[path.path] = inheriting(store, path.to, *list);
    }
  }
  return edit_tree(store, target, edits);
}

ObjectId with_rights_of_renamed(Transaction& store, const ObjectId& base, const ObjectId& fork,
                                const ObjectId& now, const ObjectId& target,
                                std::vector<std::string>& clashes) {
  if (!carries_owners(store, now)) {
    return target;
  }
  TreeEdits edits;
  const std::vector<Difference> units = units_of_renaming(store, base, fork);
  for (const auto& [from, to] : find_renames(store, units)) {
    if (!entry_at(store, now, to->path).is_absent()) {
      continue;
    }
    const Entry added = entry_at(store, target, to->path);
    bool has_clash = false;
    const Entry wanted = with_present_rights(
        store, added, {from->from, to->to, entry_at(store, now, from->path)}, has_clash);
    if (wanted != added) {
      edits[to->path] = wanted;
    }
    if (has_clash) {
      clashes.push_back(from->path);
    }
  }
  return edit_tree(store, target, edits);
}

}  // namespace envhost::checkpoint
