#include "trees/merged_rights.hpp"

#include "paths/access_lists.hpp"
#include "trees/carried_metadata.hpp"
#include "trees/renamed_paths.hpp"

namespace envhost::checkpoint {
namespace {

constexpr const char* capability = "security.capability";

std::optional<std::string> default_list_of(const Entry& folder) {
  return attributes_of(ownership_of(folder))[default_access_list];
}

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
  entry.state.mode = inherited_mode(base64::decode(list), entry.state.mode);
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
      former = {old_path, base.at(old_path), now.at(old_path)};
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
    const MergedOwnership merge = merged_ownership(store, entry, former.base, former.now);
    if (merge.has_clash) {
      clashes.push_back(former.path);
    }
    set_ownership(entry, merge.wanted);
    if (entry.state.mode == former.base.state.mode) {
      entry.state.mode = former.now.state.mode;
    }
  }

  Transaction& store;
  PathLookup base;
  PathLookup now;
  RenamedPaths renames;
  std::vector<std::string>& clashes;
};

std::optional<std::string> default_list_above(PathLookup& tree, const std::string& path) {
  const std::string folder = parent_path(path);
  return default_list_of(tree.at(folder.empty() ? std::string{top_path} : folder));
}

// Contents can also move where no name comes or goes, as in `mv a a.old; touch a` or in a swap.
// Their access list goes with them.
ObjectId with_lists_of_moved_contents(RightsMerge& merge, const ObjectId& base,
                                      const ObjectId& fork, const ObjectId& target) {
  struct Source {
    std::string list;
    bool is_gone = false;
  };
  std::map<ObjectId, Source> sources;
  std::vector<Difference> written;
  for (const Difference& difference : diff_trees(merge.store, base, fork)) {
    for_each_leaf(merge.store, difference, [&](const Difference& leaf) {
      if (leaf.from.id == leaf.to.id) {
        return;
      }
      if (const auto list = leaf.from.is_file()
                                ? attributes_of(ownership_of(merge.now.at(leaf.path)))[access_list]
                                : std::nullopt;
          list && !read_content(merge.store, leaf.from, 0)) {
        sources.try_emplace(leaf.from.id, Source{*list, leaf.to.is_absent()});
      }
      if (leaf.to.is_file()) {
        written.push_back(leaf);
      }
    });
  }
  PathLookup merged{merge.store, target};
  TreeEdits edits;
  for (const Difference& file : written) {
    const auto source = sources.find(file.to.id);
    if (source == sources.end() || (source->second.is_gone && file.from.is_absent())) {
      continue;
    }
    if (Entry entry = merged.at(file.path);
        entry.id == file.to.id && merge.now.at(file.path).id != entry.id) {
      Ownership ownership = ownership_of(entry);
      Attributes attributes = attributes_of(ownership);
      attributes[access_list] = source->second.list;
      ownership.attributes = text_of(attributes);
      set_ownership(entry, ownership);
      edits[file.path] = entry;
    }
  }
  return edit_tree(merge.store, target, edits);
}

}  // namespace

ObjectId with_inherited_modes(Transaction& store, const ObjectId& tree, const ObjectId& base,
                              const ObjectId& now) {
  PathLookup at_base{store, base};
  PathLookup at_present{store, now};
  TreeEdits edits;
  for (const auto& [path, own, present, ignored_at] : diff_trees(store, tree, now)) {
    if (own.state.kind != present.state.kind || own.state.mode == present.state.mode ||
        !(own.is_file() || own.is_folder())) {
      continue;
    }
    const Entry first = at_base.at(path);
    if (const auto list = default_list_above(at_present, path);
        list && (first.is_absent() || first.state.mode == own.state.mode) &&
        inherited_mode(base64::decode(*list), own.state.mode) == present.state.mode) {
      Entry& entry = edits[path] = own.is_folder() ? Entry{own.state} : own;
      entry.state.mode = present.state.mode;
    }
  }
  return edit_tree(store, tree, edits);
}

MergedOwnership merged_ownership(Transaction& store, const Entry& fork, const Entry& base,
                                 const Entry& now) {
  const Ownership of_fork = ownership_of(fork);
  const Ownership present = ownership_of(now);
  const OwnershipMerge merge{of_fork, ownership_of(base), present, /*overrules=*/true};
  MergedOwnership result{merge.wanted, merge.has_attribute_clash};
  // A file that the fork wrote anew has its folder's owner, which is no choice of the fork's.
  if (of_fork.uid == PathMetadata::as_folder) {
    result.wanted = {present.uid, present.gid, merge.wanted.attributes};
  } else {
    result.has_clash = result.has_clash || merge.has_owner_clash;
  }
  // A capability was given to the present contents, and the kernel too clears it at a write.
  const auto content_of = [](const Entry& file) {
    return Entry{{.kind = file.state.kind}, file.id, file.chunked};
  };
  if (Attributes attributes = attributes_of(result.wanted);
      fork.is_file() && attributes.contains(capability) &&
      !are_same(store, content_of(fork), content_of(base))) {
    attributes[capability] = attributes_of(of_fork)[capability];
    result.wanted.attributes = text_of(attributes);
  }
  return result;
}

ObjectId with_merged_rights(Transaction& store, const ObjectId& base, const ObjectId& fork,
                            const ObjectId& now, const ObjectId& target,
                            std::vector<std::string>& clashes) {
  if (!carries_owners(store, now)) {
    return target;
  }
  RightsMerge merge{store, {store, base}, {store, now}, renamed_paths(store, base, fork), clashes};
  TreeEdits edits;
  for (const Difference& path : diff_trees(store, now, target)) {
    if (!path.from.is_absent()) {
      continue;
    }
    const auto list = default_list_above(merge.now, path.path);
    if (const Entry wanted = merge.with_rights(path.path, path.to, {}, list); wanted != path.to) {
      edits[path.path] = wanted;
    }
  }
  return with_lists_of_moved_contents(merge, base, fork, edit_tree(store, target, edits));
}

}  // namespace envhost::checkpoint
