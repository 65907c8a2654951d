#include "trees/ownership.hpp"

#include <sstream>

#include "trees/carried_metadata.hpp"

namespace envhost::checkpoint {
namespace {

// One path's ownership before a change, after it, and now.
struct Ownerships {
  Ownership before;
  Ownership after;
  Ownership now;
  bool is_replaced = false;
};

using OwnerVisitor = std::function<void(const Difference&, const Entry& now, const Ownerships&)>;

void walk_owners(Transaction& store, const Difference& folder, const Entry& present,
                 Ownerships above, const OwnerVisitor& visit) {
  const Listing before = read_listing(store, folder.from);
  const Listing after = read_listing(store, folder.to);
  const Listing now = present.id == folder.to.id ? after : read_listing(store, present);
  const auto ownerships_at = [&](std::string_view name) -> Ownerships {
    return {ownership_of(before.get(name), above.before),
            ownership_of(after.get(name), above.after), ownership_of(now.get(name), above.now)};
  };
  if (folder.path.empty()) {
    above = ownerships_at(top_path);
  }
  const bool is_folder_reowned =
      above.before.uid != above.after.uid || above.before.gid != above.after.gid;
  for (const auto& [name, from] : before) {
    const Entry to = after.get(name);
    const Entry current = now.get(name);
    if ((from == to && !is_folder_reowned) || !from.state.is_captured() ||
        name == worktree_folder || from.state.kind != to.state.kind) {
      continue;
    }
    const Difference inner = beneath(folder, name, from, to);
    Ownerships own = ownerships_at(name);
    const bool has_changed = own.before != own.after;
    if (has_changed) {
      own.is_replaced = !from.is_folder() && !is_folder_reowned && !are_same(store, from, to);
      visit(inner, current, own);
    }
    // Git replaces its own files all the time, as whoever runs it.
    if (from.is_folder() && name != top_path &&
        (has_changed || !is_in_git(inner.path) || is_in_git(folder.path))) {
      walk_owners(store, inner, current, own, visit);
    }
  }
}

void for_each_reowned(Transaction& store, const ObjectId& before, const ObjectId& after,
                      const ObjectId& now, const OwnerVisitor& visit) {
  if (carries_owners(store, before)) {
    walk_owners(store, {"", Entry::folder(before), Entry::folder(after)}, Entry::folder(now), {},
                visit);
  }
}

// The ownership of a path in `tree`, once `changes` are made.
Ownership ownership_at(Transaction& store, const ObjectId& tree, const std::string& path,
                       const OwnerChanges& changes) {
  const std::string name{path.empty() ? top_path : path};
  if (const auto change = changes.find(name); change != changes.end()) {
    return change->second.wanted;
  }
  return ownership_of(
      entry_at(store, tree, name),
      path.empty() ? Ownership{} : ownership_at(store, tree, parent_path(path), changes));
}

void reown_moved(Transaction& store, const std::string& path, const Entry& entry,
                 const Ownership& present, const Ownership& wanted, OwnerChanges& changes) {
  if (present == wanted || !entry.state.is_captured()) {
    return;
  }
  changes.try_emplace(path, OwnerChange{entry.state, present, wanted, /*is_optional=*/true});
  for (const auto& [name, inner] : read_listing(store, entry)) {
    reown_moved(store, child_path(path, name), inner, ownership_of(inner, present),
                ownership_of(inner, wanted), changes);
  }
}

}  // namespace

Ownership ownership_of(const Entry& entry, const Ownership& folder) {
  const PathMetadata own = entry.state.metadata ? *entry.state.metadata : PathMetadata::plain();
  return own.uid == PathMetadata::as_folder ? Ownership{folder.uid, folder.gid, own.attributes}
                                            : Ownership{own.uid, own.gid, own.attributes};
}

void set_ownership(Entry& entry, const Ownership& ownership) {
  if (ownership != ownership_of(entry)) {
    PathMetadata metadata = entry.state.metadata ? *entry.state.metadata : PathMetadata::plain();
    metadata.uid = ownership.uid;
    metadata.gid = ownership.gid;
    metadata.attributes = ownership.attributes;
    entry.state.metadata = PathMetadata::shared(std::move(metadata));
  }
}

Attributes attributes_of(const Ownership& ownership) {
  Attributes attributes;
  std::istringstream fields{ownership.attributes};
  for (std::string name, value;
       std::getline(fields, name, '\0') && std::getline(fields, value, '\0');) {
    attributes[name] = value;
  }
  return attributes;
}

std::string text_of(const Attributes& attributes) {
  std::string text;
  for (const auto& [name, value] : attributes) {
    if (value) {
      text.append(name).append(1, '\0').append(*value).append(1, '\0');
    }
  }
  return text;
}

OwnershipMerge::OwnershipMerge(const Ownership& before, const Ownership& after,
                               const Ownership& now, bool overrules) {
  const auto merged = [overrules](const auto& old, const auto& changed, const auto& present,
                                  bool& has_clash) {
    if (old == changed || old == present) {
      return present;
    }
    has_clash = has_clash || changed != present;
    return changed == present || overrules ? old : present;
  };
  const auto ids = [](const Ownership& one) { return std::pair{one.uid, one.gid}; };
  std::tie(wanted.uid, wanted.gid) = merged(ids(before), ids(after), ids(now), has_owner_clash);
  Attributes old = attributes_of(before);
  Attributes changed = attributes_of(after);
  Attributes present = attributes_of(now);
  Attributes all = old;
  all.insert(changed.begin(), changed.end());
  all.insert(present.begin(), present.end());
  if (all.contains("")) {
    wanted.attributes =
        merged(before.attributes, after.attributes, now.attributes, has_attribute_clash);
    return;
  }
  for (auto& [name, value] : all) {
    value = merged(old[name], changed[name], present[name], has_attribute_clash);
  }
  wanted.attributes = text_of(all);
}

std::vector<Difference> diff_owners(Transaction& store, const ObjectId& from, const ObjectId& to) {
  std::vector<Difference> found;
  for_each_reowned(store, from, to, to,
                   [&](const Difference& path, const Entry& /*now*/, const Ownerships& own) {
                     if (!own.is_replaced) {
                       found.push_back(path);
                     }
                   });
  return found;
}

OwnerObstacles revert_owners(Transaction& store, const ObjectId& before, const ObjectId& after,
                             const ObjectId& now, const PathFilter& filter, bool overrules,
                             OwnerChanges& changes) {
  OwnerObstacles obstacles;
  const auto revert = [&](const Difference& path, const Entry& current, const Ownerships& own) {
    if (!filter.takes(path.path)) {
      return;
    }
    const bool counts = !own.is_replaced && !is_in_git(path.path);
    if (current.state.kind != path.to.state.kind) {
      if (counts) {
        obstacles.gone.push_back(path.path);
      }
      return;
    }
    const auto later = changes.find(path.path);
    const Ownership present = later != changes.end() ? later->second.wanted : own.now;
    const OwnershipMerge merge{own.before, own.after, present, overrules && counts};
    if ((merge.has_owner_clash || merge.has_attribute_clash) && counts) {
      obstacles.set_since.push_back(path.path);
    }
    if (merge.wanted == own.now) {
      changes.erase(path.path);
    } else if (merge.wanted != present) {
      changes[path.path] = {current.state, own.now, merge.wanted, own.is_replaced};
    }
  };
  for_each_reowned(store, before, after, now, revert);
  return obstacles;
}

void leave_out_rewritten(Transaction& store, const ObjectId& now, const ObjectId& target,
                         OwnerChanges& changes) {
  std::erase_if(changes, [&](const auto& change) {
    if (!change.second.is_optional) {
      return false;
    }
    const Entry present = entry_at(store, now, change.first);
    const Entry wanted = entry_at(store, target, change.first);
    return !(present.is_folder() && wanted.is_folder()) && !are_same(store, present, wanted);
  });
}

void revert_owners_of_renamed(Transaction& store, const ObjectId& before, const ObjectId& after,
                              const ObjectId& now, const ObjectId& target, OwnerChanges& changes) {
  if (!carries_owners(store, now)) {
    return;
  }
  const std::vector<Difference> differences = diff_trees(store, now, target);
  for (const auto& [from, to] : find_renames(store, differences)) {
    const Entry old = entry_at(store, before, to->path);
    if ((old.state.has_content() && !old.chunked) || old.state.kind != to->to.state.kind ||
        ownership_of(entry_at(store, after, from->path)) != ownership_of(from->from)) {
      continue;
    }
    const Ownership folder = ownership_at(store, target, parent_path(to->path), changes);
    reown_moved(store, from->path, from->from, ownership_at(store, now, from->path, {}),
                ownership_of(old, folder), changes);
  }
}

}  // namespace envhost::checkpoint
