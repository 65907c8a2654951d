#include "undo/plan.hpp"

#include "capture/attribution.hpp"
#include "trees/git_state.hpp"
#include "trees/merged_rights.hpp"
#include "trees/sqlite.hpp"
#include "undo/tree_transfer.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_conflicts_named = 20;
// A larger restore is not read twice. If it meets damage, it is rolled back.
constexpr std::size_t most_files_read_ahead = 200;

constexpr const char* never_captured = "was not captured, so it cannot be brought back";
constexpr const char* stays_in_fork = "has changed in the fork, and would stay there";

bool is_database(Transaction& store, const Entry& file) {
  const std::vector<ObjectId> chunks =
      file.chunked ? read_chunk_list(store, file.id) : std::vector<ObjectId>{};
  return (chunks.empty() ? store.get(file.id).content : store.get_chunk(chunks[0]))
      .starts_with("SQLite format 3");
}

// Adds the git folders at and beneath a path.
void find_git_folders(Transaction& store, const std::string& path, const Entry& entry,
                      std::set<std::string>& found) {
  const bool is_one = is_git_folder(store, path, entry) && found.insert(path).second;
  for (const auto& [name, inner] : read_listing(store, entry)) {
    if (inner.is_folder() && (!is_one || name == "modules")) {
      find_git_folders(store, path + '/' + name, inner, found);
    }
  }
}

OnConflict policy(bool force) { return force ? OnConflict::go_back : OnConflict::report; }

}  // namespace

Planner::Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
                 const Step& step, bool force)
    : store_{store},
      workspace_{workspace},
      view_{view},
      options_{policy(force)},
      subject_{"the step " + step.id().substr(0, 8) + " (" + step.call.operation +
               (step.call.summary.empty() ? "" : " ") +
               view.hiding.visible_text(step.call.summary) + ") cannot be taken back"} {
  for (auto record = step.changes.rbegin(); record != step.changes.rend(); ++record) {
    const Change& change = record->change.value();
    const ObjectId before = ObjectId::parse(change.from_tree.value_or(""));
    if (!changes_.empty() && changes_.back().first == record->tree_id()) {
      changes_.back().first = before;
    } else {
      changes_.emplace_back(before, record->tree_id());
    }
    for (const FileChange& line : change.unsure ? ChangeSet::of(store, {step.call, {*record}}).lines
                                                : std::vector<FileChange>{}) {
      objections_.push_back({line.path, change.steps.size() > 1
                                            ? "changed while another call ran too"
                                            : "may have been changed by someone else meanwhile"});
    }
  }
  for (std::string& path : lost_by(step, ChangeSet::of(store, step), {})) {
    objections_.push_back({std::move(path), never_captured});
  }
  note_owner_changes(step);
}

Planner::Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
                 const State& checkpoint, const ObjectId& now, bool force)
    : store_{store},
      workspace_{workspace},
      view_{view},
      options_{policy(force), /*is_restore=*/true},
      subject_{"the checkpoint " + checkpoint.record.id.substr(0, 8) + " cannot be restored"},
      changes_{{chosen_part_of(checkpoint.record.tree_id(), now), now}} {
  const ObjectId& wanted = changes_[0].first;
  for (std::string& path : ChangeSet{store, wanted, now}.lost) {
    if (entry_at(store, now, path).is_absent()) {
      objections_.push_back({std::move(path), never_captured});
    }
  }
  find_moved_refs(checkpoint, now);
  // Only a step shows that an owner has changed, and not merely the sandbox that looks at it.
  if (!diff_owners(store, checkpoint.record.tree_id(), now).empty()) {
    for_each_step(store, [&](const Step& step) {
      const bool is_later =
          (step.changes.empty() ? step.call : step.changes.back()).sequence > checkpoint.since;
      if (is_later && step.call.site() == checkpoint.record.site()) {
        note_owner_changes(step);
      }
      return is_later;
    });
  }
}

Planner::Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
                 const std::string& fork, const ForkTrees& trees, bool force)
    : store_{store},
      workspace_{workspace},
      view_{view},
      options_{policy(force)},
      subject_{"the fork " + in_quotes(fork) + " cannot be merged"} {
  options_.is_merge = true;
  ForkWork work = work_of_fork(store, fork, trees);
  objections_ = std::move(work.left_behind);
  TreeEdits denied;
  for (const Difference& difference : diff_trees(store, trees.base, work.files)) {
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      if (view.hiding.hides(leaf) && !leaf.to.is_uncaptured() && !leaf.from.is_uncaptured()) {
        const Difference& whole = view.hiding.hides(difference) ? difference : leaf;
        denied[whole.path] = whole.from;
        objections_.push_back({leaf.path, stays_in_fork});
      }
    });
  }
  const auto as_merged = [&](const ObjectId& tree) {
    return with_inherited_modes(store, tree, trees.base, trees.now);
  };
  const ObjectId files = edit_tree(store, work.files, denied, trees.base);
  changes_ = {{work.with_branches, trees.now}, {as_merged(files), as_merged(trees.base)}};
  owner_changes_ = {{files, trees.base}};
}

// The present, with the chosen paths as they are in the checkpoint.
ObjectId Planner::chosen_part_of(const ObjectId& checkpoint, const ObjectId& now) {
  if (!view_.filter.is_chosen()) {
    return checkpoint;
  }
  TreeEdits edits;
  for (const std::string& chosen : view_.filter.paths()) {
    const std::array<std::string, 4> files = database_files(chosen);
    for (const std::string& path : entry_at(store_, checkpoint, files[0]).is_file()
                                       ? std::span{files}
                                       : std::span<const std::string>{&chosen, 1}) {
      edits[path] = entry_at(store_, checkpoint, path);
    }
  }
  return edit_tree(store_, edits.erase("") > 0 ? with_machine_of(store_, checkpoint, now) : now,
                   edits, checkpoint);
}

void Planner::note_owner_changes(const Step& step) {
  for (auto record = step.changes.rbegin(); record != step.changes.rend(); ++record) {
    // A file that one step replaced may have got its contents back from another, but not its owner.
    if (const Change& change = record->change.value();
        change.reowns || (options_.is_restore && !change.steps.empty())) {
      owner_changes_.emplace_back(ObjectId::parse(change.from_tree.value_or("")),
                                  record->tree_id());
    }
  }
}

void Planner::find_moved_refs(const State& checkpoint, const ObjectId& now) {
  std::set<std::string> git_folders;
  std::set<std::string> parents;
  for (const Difference& difference : diff_trees(store_, changes_[0].first, now)) {
    for (std::string path = difference.path; parents.insert(path = parent_path(path)).second;) {
      if (is_git_folder(store_, path, entry_at(store_, now, path))) {
        git_folders.insert(path);
      }
    }
    find_git_folders(store_, difference.path, difference.is_of_mode() ? Entry{} : difference.to,
                     git_folders);
  }
  if (git_folders.empty()) {
    return;
  }
  for_each_step(store_, [&](const Step& step) {
    for (const std::string& folder : step.is_outside() && step.call.sequence > checkpoint.since
                                         ? git_folders
                                         : std::set<std::string>{}) {
      const Entry from = entry_at(store_, step.call.tree_id(), folder);
      const Entry to = entry_at(store_, step.changes[0].tree_id(), folder);
      if (from.id != to.id && !from.is_uncaptured()) {
        for (const std::string& name : changed_refs(read_refs(store_, read_listing(store_, from)),
                                                    read_refs(store_, read_listing(store_, to)))) {
          options_.moved_refs.insert(folder + '/' + name);
        }
      }
    }
    return step.call.sequence > checkpoint.since;
  });
}

Plan Planner::plan(const ObjectId& now) {
  Plan plan{now};
  if (options_.on_conflict == OnConflict::report) {
    plan.notes.conflicts = objections_;
  }
  for (const auto& [before, after] : changes_) {
    plan.target = revert_trees(store_, before, options_.is_restore ? now : after, plan.target,
                               options_, plan.notes);
  }
  plan_owners(plan, now);
  check_contents(plan, now);
  check_writers(plan, now);
  check_git_locks(plan, now);
  refuse(plan);
  return plan;
}

// A path that one step removed and another made again has a new owner, though neither changed it.
// So a restore takes back whole runs of steps, between which nobody else has set an owner.
void Planner::follow_owners_across_steps(Plan& plan, const ObjectId& now) {
  std::vector<std::pair<ObjectId, ObjectId>> runs;
  for (const auto& [before, after] : owner_changes_) {
    if (!runs.empty() &&
        (after == runs.back().first || diff_owners(store_, after, runs.back().first).empty())) {
      runs.back().first = before;
    } else {
      runs.emplace_back(before, after);
    }
  }
  OwnerChanges changes;
  for (const auto& [before, after] : runs) {
    revert_owners(store_, before, after, now, view_.filter, /*overrules=*/false, changes);
  }
  for (auto& [path, change] : changes) {
    const auto of_a_step = plan.owners.find(path);
    change.is_optional = of_a_step == plan.owners.end() || of_a_step->second.is_optional;
  }
  plan.owners = std::move(changes);
}

// Someone else's owner or attribute stays through an undo or a restore. In a merge that would drop
// the fork's work, so there it is a conflict.
void Planner::plan_owners(Plan& plan, const ObjectId& now) {
  const bool is_forced = options_.on_conflict != OnConflict::report;
  const auto object = [&](const std::string& path, const char* reason) {
    if (!is_forced && !options_.is_restore) {
      plan.notes.conflicts.push_back({path, reason});
    }
  };
  for (const auto& [before, after] : owner_changes_) {
    const OwnerObstacles obstacles = revert_owners(store_, before, after, now, view_.filter,
                                                   options_.is_merge && is_forced, plan.owners);
    for (const std::string& path : obstacles.gone) {
      if (entry_at(store_, plan.target, path).is_absent()) {
        object(path, "has been moved or deleted since");
      }
    }
    for (const std::string& path : obstacles.set_since) {
      if (options_.is_merge) {
        object(path, rights_set_on_both_sides);
      }
    }
  }
  if (options_.is_restore) {
    follow_owners_across_steps(plan, now);
  }
  leave_out_rewritten(store_, now, plan.target, plan.owners);
  if (options_.is_merge) {
    const auto& [fork, base] = owner_changes_.back();
    std::vector<std::string> clashes;
    plan.target = with_merged_rights(store_, base, fork, now, plan.target, clashes);
    for (const std::string& path : clashes) {
      object(path, rights_set_on_both_sides);
    }
    std::erase_if(plan.owners, [&](const auto& change) {
      // A file that the fork wrote anew got its rights with its contents.
      if (change.second.is_optional &&
          change.second.wanted.attributes == change.second.present.attributes &&
          ownership_of(entry_at(store_, owner_changes_.back().first, change.first)).uid ==
              PathMetadata::as_folder) {
        return true;
      }
      const bool is_denied = view_.hiding.hides({change.first, {change.second.state}, {}});
      if (is_denied) {
        object(change.first, stays_in_fork);
      }
      return is_denied;
    });
  } else if (!changes_.empty()) {
    revert_owners_of_renamed(store_, changes_.back().first,
                             options_.is_restore ? now : changes_.front().second, now, plan.target,
                             plan.owners);
  }
}

void Planner::note_reopened(const Plan& plan, const ObjectId& now) {
  for (auto& [before, after] : changes_) {
    for (const auto& [path, mode] : plan.notes.to_reopen) {
      if (path == top_path) {
        after = entry_at(store_, after, top_path).state.mode != mode ? now : after;
      } else if (entry_at(store_, after, path).is_skipped_as(SkipReason::unreadable)) {
        after = edit_tree(store_, after, {{path, entry_at(store_, now, path)}});
      }
    }
  }
}

// Reads what is the way back, and what is to be written if that is little.
void Planner::check_contents(Plan& plan, const ObjectId& now) {
  const TreeTransfer transfer{store_, now, plan.target};
  for (const Difference& file : transfer.overwritten()) {
    if (file.from.state.has_content() && !file.from.chunked && !file.from.id.is_of_image()) {
      store_.get(file.from.id);
    }
  }
  if (options_.on_conflict == OnConflict::report) {
    for (const std::string& path : transfer.lacking_attributes()) {
      plan.notes.conflicts.push_back(
          {path, "had more extended attributes than a checkpoint holds"});
    }
  }
  std::unordered_map<std::string, Entry> written = transfer.written();
  fetch_image_files(store_, written);
  std::ranges::copy_if(transfer.linked(), std::inserter(written, written.end()),
                       [](const auto& name) { return name.second.has_stored_chunks(); });
  TreeEdits dropped;
  for (const auto& [path, entry] : written) {
    if (entry.chunked && !has_all_chunks(store_, entry)) {
      dropped[path] = entry_at(store_, now, path);
    } else if (!entry.chunked &&
               (written.size() <= most_files_read_ahead || !store_.has(entry.id))) {
      store_.get(entry.id);
    }
  }
  for (const auto& [path, entry] : TreeEdits{dropped}) {
    if (options_.on_conflict == OnConflict::report) {
      plan.notes.conflicts.push_back({path,
                                      "is no longer in the store as it was then; [checkpoint] "
                                      "max_store_size sets how much is kept"});
    }
    plan.notes.left.push_back(
        {path, SkipReason::no_room, entry.is_absent() ? std::optional{true} : std::nullopt});
    // A database's journals must not come back without it.
    for (const std::string& file : database_files(path)) {
      dropped[file] = entry_at(store_, now, file);
    }
  }
  plan.target = edit_tree(store_, plan.target, dropped, now);
}

// A process that has a file open would go on writing to the old one, which no name leads to. One
// that has a deleted database open would share the journal's name with the one that comes back.
void Planner::check_writers(Plan& plan, const ObjectId& now) {
  const TreeTransfer transfer{store_, now, plan.target};
  const std::unordered_map<std::string, Entry> written = transfer.written();
  std::set<std::string> paths;
  std::vector<std::string> databases;
  for (const Difference& file : transfer.overwritten()) {
    paths.insert({file.path, database_files(file.path)[0]});
  }
  for (const Conflict& conflict : plan.notes.conflicts) {
    const std::string path = stored_path(conflict.path);
    paths.insert({path, database_files(path)[0]});
  }
  for (const auto& [path, entry] : written) {
    const std::array<std::string, 4> files = database_files(path);
    if (files[0] != path || is_named_like_a_database(path) ||
        (written.size() <= most_files_read_ahead && is_database(store_, entry))) {
      paths.insert(files.begin(), files.end());
      databases.push_back(files[0]);
    }
  }
  std::erase_if(paths, [](const std::string& path) {
    return path == top_path || path.empty() || path.ends_with('/');
  });
  std::map<std::string, FindWriters::Writer> writers =
      workspace_.writers_of({paths.begin(), paths.end()});
  writers.merge(workspace_.writers_of(databases, {.deleted = true}));
  TreeEdits logs;
  for (const auto& [path, writer] : writers) {
    // A server's log would otherwise stand in the way of every restore.
    if (!options_.is_restore || !is_named_like_a_log(path)) {
      throw busy(writer.process + " has " + in_quotes(view_.hiding.visible_text(shown_path(path))) +
                 " open for writing. End that process");
    }
    logs[path] = entry_at(store_, now, path);
    plan.notes.left.push_back({path, SkipReason::in_use});
  }
  plan.target = edit_tree(store_, plan.target, logs, now);
}

// Git keeps others out with a lock file, which it need not hold open.
void Planner::check_git_locks(const Plan& plan, const ObjectId& now) {
  std::set<std::string> locks;
  for (const Difference& difference : diff_trees(store_, now, plan.target)) {
    if (is_in_git(parent_path(difference.path)) &&
        difference.path.find("/objects/") == std::string::npos) {
      locks.insert({difference.path + ".lock", git_folder_of(difference.path) + "/index.lock"});
    }
  }
  for (const std::string& lock : locks) {
    if (entry_at(store_, now, lock).is_file() && entry_at(store_, plan.target, lock).is_file()) {
      throw busy("git is at work, as " + in_quotes(shown_path(lock)) +
                 " shows. Let it end, or delete that file if no git is running");
    }
  }
}

Error Planner::busy(const std::string& cause_and_advice) const {
  return {Code::busy,
          subject_ + " now, so nothing was changed: " + cause_and_advice + ", and try again"};
}

void Planner::refuse(const Plan& plan) const {
  const std::vector<Conflict>& conflicts = plan.notes.conflicts;
  if (conflicts.empty()) {
    return;
  }
  std::string message = subject_ + " whole, so nothing was changed: ";
  for (const Conflict& conflict :
       std::span{conflicts}.first(std::min(conflicts.size(), most_conflicts_named))) {
    const bool is_hidden = view_.hiding.visible(std::vector{conflict.path}).empty();
    message.append(is_hidden ? "a denied path" : in_quotes(shown_path(conflict.path)))
        .append(1, ' ')
        .append(conflict.reason)
        .append("; ");
  }
  if (conflicts.size() > most_conflicts_named) {
    message += "and " + std::to_string(conflicts.size() - most_conflicts_named) + " more; ";
  }
  throw Error{Code::conflict, message + "with force, it goes ahead all the same"};
}

}  // namespace envhost::checkpoint
