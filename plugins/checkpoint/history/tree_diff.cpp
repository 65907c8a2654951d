#include "history/tree_diff.hpp"

#include "paths/real_path.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_chosen_paths = 1000;

class Differ {
 public:
  Differ(ObjectDatabase& objects, const PathFilter& filter) : objects_{objects}, filter_{filter} {}

  // False if something stays in the folder that `to` does not have there.
  bool compare_folders(const std::string& prefix, const Entry& from, const Entry& to) {
    std::map<std::string, std::pair<Entry, Entry>> both;
    for (const auto& [name, entry] : listing_of(from)) {
      both[name].first = entry;
    }
    for (const auto& [name, entry] : listing_of(to)) {
      both[name].second = entry;
    }
    bool complete = true;
    for (const auto& [name, entries] : both) {
      if (entries.first != entries.second) {
        complete = compare(prefix + name, entries.first, entries.second) && complete;
      }
    }
    return complete;
  }

  TreeDiff diff;

 private:
  static bool is_folder(const Entry& entry) { return entry.state.kind == NodeKind::folder; }

  Listing listing_of(const Entry& entry) {
    return is_folder(entry) ? read_listing(objects_, entry.id) : Listing{};
  }

  bool compare(const std::string& path, Entry from, const Entry& to) {
    const bool chosen = filter_.takes(path);
    if (!chosen && !filter_.leads_on(path)) {
      return false;
    }
    if (from.state.kind == NodeKind::uncaptured) {
      diff.blocked.push_back({path, from.state.reason});
      return false;
    }
    if (to.state.kind == NodeKind::uncaptured) {
      const bool is_missing = from.state.kind == NodeKind::absent;
      diff.blocked.push_back(
          {path, to.state.reason, is_missing ? std::optional{true} : std::nullopt});
      return is_missing;
    }
    if (is_folder(from) && !is_folder(to)) {
      const std::size_t before = diff.steps.size();
      if (!compare_folders(path + '/', from, {}) || !chosen) {
        return false;
      }
      diff.steps.push_back({path, std::exchange(from, {}), {}, diff.steps.size() > before});
    }
    if (is_folder(to)) {
      return compare_with_folder(path, from, to, chosen);
    }
    if (chosen && (from.id != to.id || from.state.mode != to.state.mode ||
                   from.state.kind != to.state.kind)) {
      diff.steps.push_back({path, from, to});
    }
    return chosen;
  }

  bool compare_with_folder(const std::string& path, Entry from, const Entry& to, bool chosen) {
    const std::size_t before = diff.steps.size();
    if (from.state.has_content()) {
      diff.steps.push_back({path, std::exchange(from, {}), {}});
    }
    const bool is_new = !is_folder(from);
    if (is_new || (chosen && from.state.mode != to.state.mode)) {
      diff.steps.push_back({path, from, to});
    }
    const std::size_t inside = diff.steps.size();
    const bool complete = from.id == to.id || compare_folders(path + '/', from, to);
    if (diff.steps.size() > inside && is_new) {
      diff.steps[inside - 1].is_implied = true;
    } else if (diff.steps.size() == inside && !chosen) {
      diff.steps.resize(before);  // nothing that was chosen needs it
    }
    return complete;
  }

  ObjectDatabase& objects_;
  const PathFilter& filter_;
};

// Captured or not, or perhaps inside a folder that is not.
bool knows_path(ObjectDatabase& objects, const ObjectId& tree, const std::string& path) {
  Entry entry{{.kind = NodeKind::folder}, tree};
  for (const fs::path& name : fs::path{path}) {
    if (entry.state.kind != NodeKind::folder) {
      return entry.state.kind == NodeKind::uncaptured;
    }
    entry = read_listing(objects, entry.id)[name];
  }
  return entry.state.kind != NodeKind::absent;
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
  return std::ranges::any_of(paths_,
                             [&](const std::string& chosen) { return lies_in(path, chosen); });
}

bool PathFilter::leads_on(std::string_view path) const {
  return std::ranges::any_of(paths_,
                             [&](const std::string& chosen) { return lies_in(chosen, path); });
}

FileChange Step::change() const {
  const bool is_folder = from.state.kind == NodeKind::folder || to.state.kind == NodeKind::folder;
  FileChange change{is_folder ? path + '/' : path, ChangeKind::modified};
  if (from.state.kind == NodeKind::absent) {
    change.change = ChangeKind::added;
  } else if (to.state.kind == NodeKind::absent) {
    change.change = ChangeKind::deleted;
  }
  return change;
}

TreeDiff diff_trees(ObjectDatabase& objects, const ObjectId& from, const ObjectId& to,
                    const PathFilter& filter) {
  Differ differ{objects, filter};
  if (const NodeState folder{.kind = NodeKind::folder}; from != to) {
    differ.compare_folders("", {folder, from}, {folder, to});
  }
  return std::move(differ.diff);
}

std::vector<Step> steps_to_fill(ObjectDatabase& objects, const ObjectId& tree) {
  const PathFilter all;
  Differ differ{objects, all};
  differ.compare_folders("", {}, {{.kind = NodeKind::folder}, tree});
  return std::move(differ.diff.steps);
}

void check_paths_known(ObjectDatabase& objects, const ObjectId& one, const ObjectId& other,
                       const PathFilter& filter) {
  for (const std::string& path : filter.paths()) {
    if (!knows_path(objects, one, path) && !knows_path(objects, other, path)) {
      throw Error{
          Code::not_found,
          in_quotes(path) + " is in neither state of the workspace; paths start at its top"};
    }
  }
}

}  // namespace envhost::checkpoint
