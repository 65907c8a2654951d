#include "trees/merged_rights.hpp"

#include "paths/access_lists.hpp"
#include "trees/carried_metadata.hpp"
#include "trees/ownership.hpp"
#include "trees/renamed_paths.hpp"

namespace envhost::checkpoint {
namespace {

std::optional<std::string> default_list_of(const Entry& folder) {
  return attributes_of(ownership_of(folder))[default_access_list];
}

// The guest sets the mode afterwards, which limits the list as inheritance does.
void inherit(Entry& entry, const std::string& list) {
  Ownership ownership = ownership_of(entry);
  Attributes attributes = attributes_of(ownership);
  if ((!entry.is_file() && !entry.is_folder()) || attributes.contains(access_list) ||
      attributes.contains(default_access_list) || attributes.contains("")) {
    return;
  }
  attributes[access_list] = list;
  if (entry.is_folder()) {
    attributes[default_access_list] = list;
  }
  ownership.attributes = text_of(attributes);
  set_ownership(entry, ownership);
}

// The place that an added path may have come from.
struct FormerPlace {
  std::string path;
  Entry base;
  Entry now;
};

struct RightsMerge {
  // `former` is the same name in the folder that this path's folder was renamed from, if any.
  Entry with_rights(const std::string& path, Entry entry, FormerPlace former,
                    const std::optional<std::string>& default_list) {
    // Equal files can be paired in any way, so their names decide.
    if (const auto renamed = renames.find(path);
        renamed != renames.end() && !are_same(store, former.base, entry)) {
      const std::string& old_path = renamed->second;
      former = {old_path, entry_at(store, base, old_path), entry_at(store, now, old_path)};
    }
    if (entry.state.is_captured() && entry.state.kind == former.base.state.kind &&
        entry.state.kind == former.now.state.kind) {
      take_rights(entry, former);
    } else if (default_list) {
      inherit(entry, *default_list);
    }
    if (entry.is_folder()) {
      const Listing in_base = read_listing(store, former.base);
      const Listing in_now = read_listing(store, former.now);
      const std::optional<std::string> list = default_list_of(entry);
      Listing listing = read_listing(store, entry);
      for (auto& [name, inner] : listing) {
        inner =
            with_rights(child_path(path, name), inner,
                        {child_path(former.path, name), in_base.get(name), in_now.get(name)}, list);
      }
      entry.id = write_listing(store, listing);
    }
    return entry;
  }

  void take_rights(Entry& entry, const FormerPlace& former) {
    const OwnershipMerge merge{ownership_of(entry), ownership_of(former.base),
                               ownership_of(former.now), /*overrules=*/true};
    if (merge.has_attribute_clash) {
      clashes.push_back(former.path);
    }
    set_ownership(entry, merge.wanted);
    if (entry.is_folder() && entry.state.mode == former.base.state.mode) {
      entry.state.mode = former.now.state.mode;
    }
  }

  Transaction& store;
  ObjectId base;
  ObjectId now;
  RenamedPaths renames;
  std::vector<std::string>& clashes;
};

}  // namespace

ObjectId with_merged_rights(Transaction& store, const ObjectId& base, const ObjectId& fork,
                            const ObjectId& now, const ObjectId& target,
                            std::vector<std::string>& clashes) {
  if (!carries_owners(store, now)) {
    return target;
  }
  RightsMerge merge{store, base, now, renamed_paths(store, base, fork), clashes};
  std::map<std::string, std::optional<std::string>> lists;  // by folder
  TreeEdits edits;
  for (const Difference& path : diff_trees(store, now, target)) {
    if (!path.from.is_absent()) {
      continue;
    }
    const auto [known, is_new] = lists.try_emplace(parent_path(path.path));
    auto& [folder, list] = *known;
    if (is_new) {
      list = default_list_of(entry_at(store, now, folder.empty() ? top_path : folder));
    }
    if (const Entry wanted = merge.with_rights(path.path, path.to, {}, list); wanted != path.to) {
      edits[path.path] = wanted;
    }
  }
  return edit_tree(store, target, edits);
}

}  // namespace envhost::checkpoint
