#include "history/change_set.hpp"

#include "paths/real_path.hpp"
#include "trees/git_index.hpp"
#include "trees/git_state.hpp"
#include "trees/ownership.hpp"
#include "trees/sqlite.hpp"

namespace envhost::checkpoint {
namespace {

bool holds_no_data(const Entry& entry) {
  return entry.is_absent() || entry.is_skipped_as(SkipReason::cache) ||
         entry.is_skipped_as(SkipReason::special) || entry.is_skipped_as(SkipReason::mount);
}

bool is_no_change(Transaction& store, const ObjectId& tree, const Difference& leaf) {
  // Format 1 left out much that is captured now, and gave it no fingerprint.
  const bool was_unknown = leaf.from.is_uncaptured() && leaf.from.fingerprint() == 0 &&
                           !leaf.to.is_absent() && !leaf.from.is_skipped_as(SkipReason::special);
  const bool is_covered =
      leaf.to.is_skipped_as(SkipReason::cache) || leaf.to.is_skipped_as(SkipReason::mount);
  const bool is_shared_memory = leaf.path.ends_with("-shm") && leaf.from.is_file() &&
                                leaf.to.is_file() &&
                                entry_at(store, tree, database_files(leaf.path)[0]).is_file();
  return was_unknown || is_covered || is_shared_memory ||
         (holds_no_data(leaf.from) && holds_no_data(leaf.to));
}

ChangeKind kind_of(const Difference& difference) {
  if (difference.from.is_absent()) {
    return ChangeKind::added;
  }
  return difference.to.is_absent() ? ChangeKind::deleted : ChangeKind::modified;
}

}  // namespace

ChangeSet::ChangeSet(Transaction& store, const ObjectId& from, const ObjectId& to,
                     const ChangeView& view, const std::vector<Difference>& reowned) {
  const std::vector<Difference> differences = diff_trees(store, from, to, view.filter);
  std::set<std::string> git_folders;
  std::optional<std::set<std::string>> tracked;
  const auto as_git_sees = [&](const Difference& leaf) {
    if (!view.heeds_index || leaf.ignored_at == 0 || is_in_machine(leaf.path)) {
      return leaf;
    }
    if (!tracked) {
      add_tracked_paths(store, from, tracked.emplace());
      add_tracked_paths(store, to, *tracked);
    }
    return tracked->contains(leaf.path) ? Difference{leaf.path, leaf.from, leaf.to} : leaf;
  };
  for (const Difference& difference : differences) {
    bool holds_only_caches = true;
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      const bool is_unchanged = is_no_change(store, to, leaf);
      holds_only_caches = holds_only_caches && is_unchanged && leaf.path != difference.path;
      if (is_unchanged || view.hiding.hides(leaf)) {
        return;
      }
      const std::string git_folder = git_folder_of(leaf.path);
      if (git_folder.empty() ||
          (git_folder == leaf.path && !leaf.from.is_folder() && !leaf.to.is_folder())) {
        add_leaf(as_git_sees(leaf), view);
      } else {
        git_folders.insert(git_folder);
      }
    });
    // A folder with nothing but caches in it has come or gone all the same.
    if (holds_only_caches && !is_in_git(difference.path) && !view.hiding.hides(difference)) {
      add_leaf(difference, view);
    }
  }
  add_reowned(reowned, differences, view);
  for (const std::string& path : git_folders) {
    add_git_folder(store, {path, entry_at(store, from, path), entry_at(store, to, path)});
  }
  for (const Rename& rename :
       lost.empty() ? std::vector<Rename>{} : find_renames(store, differences)) {
    std::erase_if(lost, [&](const std::string& path) { return lies_in(path, rename.from->path); });
  }
  // A folder that was there on both sides is modified, whatever happened to the files in it.
  for (FileChange& line : ignored_lines_) {
    if (line.files) {
      const std::string path = line.path.substr(0, line.path.size() - 1);
      line.change = kind_of({path, entry_at(store, from, path), entry_at(store, to, path)});
    }
  }
  for (std::vector<FileChange>* later : {&ignored_lines_, &git_lines_}) {
    std::ranges::move(std::exchange(*later, {}), std::back_inserter(lines));
  }
  for (FileChange& line : lines) {
    line.path = shown_path(line.path);
  }
  for (NotCaptured& path : left_out) {
    path.path = shown_path(path.path);
  }
  std::ranges::transform(lost, lost.begin(), shown_path);
}

ChangeSet ChangeSet::of(Transaction& store, const Step& step, const ChangeView& view) {
  std::vector<Difference> reowned;
  for (const Record& record : step.changes) {
    if (const Change& change = record.change.value(); change.reowns) {
      std::ranges::move(
          diff_owners(store, ObjectId::parse(change.from_tree.value_or("")), record.tree_id()),
          std::back_inserter(reowned));
    }
  }
  const auto [before, after] = step.trees(store);
  return {store, before, after, view, reowned};
}

void ChangeSet::add_reowned(const std::vector<Difference>& reowned,
                            const std::vector<Difference>& differences, const ChangeView& view) {
  if (reowned.empty()) {
    return;
  }
  std::set<std::string_view> listed;
  for (const Difference& difference : differences) {
    listed.insert(difference.path);
  }
  for (const Difference& leaf : reowned) {
    if (view.filter.takes(leaf.path) && !is_in_git(parent_path(leaf.path)) &&
        !view.hiding.hides(leaf) && listed.insert(leaf.path).second) {
      add_leaf(leaf, view);
    }
  }
}

void ChangeSet::add_leaf(const Difference& leaf, const ChangeView& view) {
  const ChangeKind kind = kind_of(leaf);
  ++counts.at(static_cast<std::size_t>(kind));
  const bool was_only_shut =
      leaf.from.is_skipped_as(SkipReason::unreadable) && leaf.to.state.is_captured();
  if (leaf.from.is_uncaptured() && !holds_no_data(leaf.from) && !was_only_shut) {
    lost.push_back(leaf.path);
  }
  if (leaf.to.is_uncaptured()) {
    left_out.push_back({leaf.path, leaf.to.state.reason});
  }
  const std::string ignored_folder = leaf.path.substr(0, leaf.ignored_at);
  if (leaf.ignored_at > 0 && leaf.ignored_at < leaf.path.size() && !view.opens_ignored_folders &&
      view.filter.takes(ignored_folder)) {
    if (ignored_lines_.empty() || ignored_lines_.back().path != ignored_folder + '/' ||
        !ignored_lines_.back().files) {
      ignored_lines_.push_back({ignored_folder + '/', kind, 0});
    }
    ++*ignored_lines_.back().files;
    return;
  }
  const bool is_folder = leaf.from.is_folder() || leaf.to.is_folder();
  (leaf.ignored_at > 0 ? ignored_lines_ : lines)
      .push_back({is_folder ? leaf.path + '/' : leaf.path, kind});
  if (!is_folder && !leaf.from.is_uncaptured() && !leaf.to.is_uncaptured()) {
    files.push_back(leaf);
  }
}

void ChangeSet::add_git_folder(Transaction& store, const Difference& folder) {
  const bool is_worktree = folder.path == worktree_folder;
  const std::vector<std::string> changes = is_worktree && !folder.is_of_mode()
                                               ? std::vector<std::string>{}
                                               : git_changes(store, folder.from, folder.to);
  const std::string repository = parent_path(folder.path);
  for (const std::string& line : changes) {
    git.push_back(repository.empty() ? line : shown_path(repository) + ": " + line);
  }
  if (!changes.empty()) {
    ++counts.at(static_cast<std::size_t>(kind_of(folder)));
    git_lines_.push_back({is_worktree ? ".git/" : folder.path + '/', kind_of(folder)});
  }
  // An object that was too large to store is lost like any other file.
  for (const Difference& difference :
       folder.from.is_folder() && !changes.empty()
           ? diff_trees(store, folder.from.id, folder.to.is_folder() ? folder.to.id : ObjectId{})
           : std::vector<Difference>{}) {
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      if (leaf.from.is_uncaptured() && !holds_no_data(leaf.from) && leaf.to.is_absent() &&
          !folder.to.is_uncaptured()) {
        lost.push_back(folder.path + '/' + leaf.path);
      }
    });
  }
}

std::vector<std::string> lost_by(const Step& step, const ChangeSet& changes,
                                 const PathHiding& hiding) {
  std::vector<std::string> lost = changes.lost;
  for (const Record& record : step.changes) {
    std::ranges::copy(hiding.visible(record.change->lost), std::back_inserter(lost));
  }
  lost.resize(std::min(lost.size(), most_listed));
  return lost;
}

std::optional<StepChanges> changes_of(Transaction& store, std::int64_t sequence,
                                      const ChangeView& view) {
  constexpr std::size_t most_paths_in_result = 10;
  std::optional<StepChanges> summary;
  for_each_step(store, [&](const Step& step) {
    if (step.call.sequence == sequence && step.has_changed_something()) {
      ChangeSet changes = ChangeSet::of(store, step, view);
      summary = {step.id(), changes.counts[0], changes.counts[1], changes.counts[2]};
      for (FileChange& line : first_of(std::move(changes.lines), most_paths_in_result)
                                  .value_or(std::vector<FileChange>{})) {
        summary->paths.push_back(std::move(line.path));
      }
      summary->lost = lost_by(step, changes, view.hiding);
      summary->git = first_of(std::move(changes.git), most_paths_in_result);
      summary->not_captured = first_of(std::move(changes.left_out), most_paths_in_result);
    }
    return step.call.sequence > sequence;
  });
  return summary;
}

}  // namespace envhost::checkpoint
