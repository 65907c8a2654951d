#include "trees/tree_diff.hpp"

#include "paths/real_path.hpp"

namespace envhost::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_chosen_paths = 1000;

void compare_folders(Transaction& store, const Difference& folder, const PathFilter& filter,
                     std::vector<Difference>& found) {
  const Listing old_listing = read_listing(store, folder.from);
  Listing both = read_listing(store, folder.to);
  for (const auto& [name, entry] : old_listing) {
    both.try_emplace(name);
  }
  for (const auto& [name, to] : both) {
    const Entry from = old_listing.get(name);
    // A state that lacks one of these two merely does not know it.
    const bool is_implied = name == top_path || (name == machine_folder && folder.path.empty());
    if (are_same(store, from, to) || (is_implied && (from.is_absent() || to.is_absent()))) {
      continue;
    }
    const Difference inner = beneath(folder, name, from, to);
    const bool is_chosen = filter.takes(inner.path);
    if (is_chosen && (!inner.is_of_mode() || !from.state.has_rights_of(to.state))) {
      found.push_back(inner);
    }
    if (is_chosen ? inner.is_of_mode() && from.id != to.id : filter.leads_on(inner.path)) {
      compare_folders(store, inner, filter, found);
    }
  }
}

// Makes the edits whose paths start with `prefix`.
Entry edit_folder(Transaction& store, Entry folder, const std::string& prefix,
                  const TreeEdits& edits, const ObjectId& model) {
  Listing listing = read_listing(store, folder);
  std::set<std::string> subfolders;
  for (auto edit = edits.lower_bound(prefix);
       edit != edits.end() && edit->first.starts_with(prefix); ++edit) {
    const std::string name = edit->first.substr(prefix.size());
    if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
      subfolders.insert(name.substr(0, slash));
    } else if (const Entry& entry = edit->second;
               entry.is_folder() && entry.id == ObjectId{} && name != top_path) {
      if (const auto known = listing.find(name);
          known != listing.end() && known->second.is_folder()) {
        known->second.state.take_rights_of(entry.state);
      }
    } else {
      listing[name] = entry;
    }
  }
  for (const std::string& name : subfolders) {
    Entry& entry = listing[name];
    if (entry.is_folder()) {
      entry = edit_folder(store, entry, prefix + name + '/', edits, model);
      continue;
    }
    const Entry like = entry_at(store, model, prefix + name);
    const Entry made = edit_folder(store, {like.is_folder() ? like.state : Entry::folder({}).state},
                                   prefix + name + '/', edits, model);
    entry = read_listing(store, made).empty() ? entry : made;
  }
  folder.id = write_listing(store, listing);
  return folder;
}

}  // namespace

PathFilter::PathFilter(const std::optional<std::vector<std::string>>& paths,
                       const std::string& workspace) {
  if (!paths) {
    return;
  }
  if (paths->empty() || paths->size() > most_chosen_paths) {
    throw Error{Code::invalid_argument, "paths must have 1 to 1000 items; leave it out for all"};
  }
  paths_.clear();
  is_chosen_ = true;
  for (const std::string& given : *paths) {
    const std::string path = (fs::path{workspace} / given / "")
                                 .lexically_normal()
                                 .parent_path()
                                 .lexically_relative(workspace);
    if (given.empty() || path.empty() || path == ".." || path.starts_with("../")) {
      throw Error{
          Code::outside_workspace,
          in_quotes(given) + " is not in the workspace, which is all that checkpoints hold"};
    }
    paths_.push_back(path == "." ? "" : path);
  }
}

bool PathFilter::takes(std::string_view path) const {
  return !is_chosen_ ||
         std::ranges::any_of(paths_, [path = stored_path(path)](const std::string& chosen) {
           return lies_in(path, chosen) && is_in_machine(path) == is_in_machine(chosen);
         });
}

bool PathFilter::leads_on(std::string_view path) const {
  return std::ranges::any_of(
      paths_, [&](const std::string& chosen) { return lies_in(chosen, stored_path(path)); });
}

Difference beneath(const Difference& folder, const std::string& name, const Entry& from,
                   const Entry& to) {
  Difference inner{child_path(folder.path, name), from, to, folder.ignored_at};
  // What lies outside the workspace is no source, and is shown as ignored files are.
  if (inner.ignored_at == 0 && (from.state.ignored || to.state.ignored ||
                                (is_in_machine(inner.path) && !inner.is_of_mode()))) {
    inner.ignored_at = inner.path.size();
  }
  return inner;
}

bool are_same(Transaction& store, const Entry& one, const Entry& other) {
  if (one.state.kind != other.state.kind || !one.state.has_rights_of(other.state) ||
      one.state.reason != other.state.reason) {
    return false;
  }
  if (one.chunked == other.chunked || one.id.is_of_image() || other.id.is_of_image()) {
    return one.id == other.id;
  }
  // Format 1 stored large files whole.
  const std::string whole = store.get(one.chunked ? other.id : one.id).content;
  return read_content(store, one.chunked ? one : other, std::ssize(whole)) == whole;
}

bool is_copy_of_image_file(Transaction& store, const Difference& pair) {
  const auto& [path, one, other, ignored_at] = pair;
  // The image's files count as having one name, and a copy has its true count.
  const auto rights_of = [is_linked =
                              one.link_group() != 0 || other.link_group() != 0](NodeState state) {
    if (is_linked && state.metadata) {
      PathMetadata single = *state.metadata;
      single.names = 1;
      state.metadata = PathMetadata::shared(std::move(single));
    }
    return state;
  };
  if (!one.is_file() || !other.is_file() || one.id.is_of_image() == other.id.is_of_image() ||
      !rights_of(one.state).has_rights_of(rights_of(other.state)) || !store.fetch_from_image) {
    return false;
  }
  std::vector<ImageFile> original{{path, (one.id.is_of_image() ? one : other).id}};
  store.fetch_from_image(original);
  return original[0].id == (one.id.is_of_image() ? other : one).id;
}

std::vector<Difference> diff_trees(Transaction& store, const ObjectId& from, const ObjectId& to,
                                   const PathFilter& filter) {
  std::vector<Difference> found;
  if (from != to) {
    compare_folders(store, {"", Entry::folder(from), Entry::folder(to)}, filter, found);
  }
  return found;
}

void for_each_leaf(Transaction& store, const Difference& difference,
                   const std::function<void(const Difference&)>& visit) {
  const auto& [path, from, to, ignored_at] = difference;
  if (from.is_folder() == to.is_folder()) {
    visit(difference);
  } else if (!from.is_absent() && !to.is_absent() && !from.is_uncaptured() && !to.is_uncaptured()) {
    for_each_leaf(store, {path, from, {}, ignored_at}, visit);
    for_each_leaf(store, {path, {}, to, ignored_at}, visit);
  } else {
    // What lies in a folder that is not captured on the other side may not have changed at all.
    const bool goes = from.is_folder();
    const Listing listing =
        (goes ? to : from).is_absent() ? read_listing(store, goes ? from : to) : Listing{};
    if (listing.empty()) {
      visit(difference);
    }
    for (const auto& [name, entry] : listing) {
      for_each_leaf(
          store, beneath(difference, name, goes ? entry : Entry{}, goes ? Entry{} : entry), visit);
    }
  }
}

std::vector<Rename> find_renames(Transaction& store, const std::vector<Difference>& differences) {
  std::multimap<ObjectId, const Difference*> gone;
  for (const Difference& difference : differences) {
    if (difference.to.is_absent() && difference.from.id != ObjectId{}) {
      gone.emplace(difference.from.id, &difference);
    }
  }
  std::vector<Rename> renames;
  for (const Difference& difference : differences) {
    const auto found = difference.from.is_absent() ? gone.find(difference.to.id) : gone.end();
    if (found != gone.end() && are_same(store, found->second->from, difference.to)) {
      renames.push_back({found->second, &difference});
      gone.erase(found);
    }
  }
  return renames;
}

Entry entry_at(Transaction& store, const ObjectId& tree, std::string_view path) {
  Entry entry = Entry::folder(tree);
  for_each_name(stored_path(path), [&](std::string_view name, bool /*is_last*/) {
    if (!path.empty() && !entry.is_uncaptured()) {
      entry = read_listing(store, entry).get(name);
    }
  });
  return entry;
}

Entry PathLookup::at(const std::string& path) {
  if (path.empty()) {
    return Entry::folder(tree_);
  }
  const std::string parent = parent_path(path);
  auto folder = folders_.find(parent);
  if (folder == folders_.end()) {
    folder = folders_.emplace(parent, read_listing(store_, at(parent))).first;
  }
  return folder->second.get(name_in_folder(path));
}

void check_paths_known(Transaction& store, const ObjectId& one, const ObjectId& other,
                       const PathFilter& filter) {
  for (const std::string& path : filter.paths()) {
    if (entry_at(store, one, path).is_absent() && entry_at(store, other, path).is_absent()) {
      throw Error{Code::not_found,
                  in_quotes(shown_path(path)) +
                      " is in neither state of the workspace; paths start at its top"};
    }
  }
}

ObjectId with_machine_of(Transaction& store, const ObjectId& tree, const ObjectId& other) {
  const Entry machine = entry_at(store, other, machine_folder);
  return machine == entry_at(store, tree, machine_folder)
             ? tree
             : edit_tree(store, tree, {{std::string{machine_folder}, machine}});
}

ObjectId edit_tree(Transaction& store, const ObjectId& tree, const TreeEdits& edits,
                   const ObjectId& model) {
  return edits.empty() ? tree : edit_folder(store, Entry::folder(tree), "", edits, model).id;
}

}  // namespace envhost::checkpoint
