#include "trees/revert.hpp"

#include "git/merge_text.hpp"
#include "trees/carried_metadata.hpp"
#include "trees/git_checkouts.hpp"
#include "trees/git_index.hpp"
#include "trees/merged_rights.hpp"
#include "trees/sqlite.hpp"
#include "wire/cache_names.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view changed_since = "has changed since";
constexpr std::string_view only_copy = "is not captured, so it would be gone for good";

// One path in the three states.
struct Versions {
  std::string path;
  Entry before;
  Entry after;
  Entry now;
};

struct FolderVersions {
  FolderVersions(Transaction& store, const Versions& folder)
      : path{folder.path},
        before{read_listing(store, folder.before)},
        after{read_listing(store, folder.after)},
        now{read_listing(store, folder.now)} {}

  [[nodiscard]] Versions at(const std::string& name) const {
    return {child_path(path, name), before.get(name), after.get(name), now.get(name)};
  }

  // Those that the change can have touched.
  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> all;
    for (const Listing* listing : {&before, &after}) {
      for (const auto& [name, entry] : *listing) {
        all.insert(name);
      }
    }
    return all;
  }

  std::string path;
  Listing before;
  Listing after;
  Listing now;
};

// Empty for binary or large files, and for edits to the same or neighbouring lines.
std::optional<std::string> merge_versions(Transaction& store, const Versions& file) {
  const std::optional<std::string> after = read_content(store, file.after);
  const std::optional<std::string> now = after ? read_content(store, file.now) : std::nullopt;
  const std::optional<std::string> before = now ? read_content(store, file.before) : std::nullopt;
  return after && now && before ? merge_text(*after, *now, *before) : std::nullopt;
}

bool is_disposable(const Entry& entry) {
  return entry.is_absent() || entry.is_skipped_as(SkipReason::cache);
}

bool lies_in_named_cache(std::string_view path) {
  bool found = false;
  for_each_name(path, [&](std::string_view name, bool /*is_last*/) {
    found = found || wire::is_cache_name(name);
  });
  return found;
}

class Reverter {
 public:
  Reverter(Transaction& store, RevertOptions options, RevertNotes& notes, bool knows_metadata)
      : store_{store},
        options_{std::move(options)},
        notes_{notes},
        knows_metadata_{knows_metadata} {}

  Entry revert(const Versions& at) { return with_carried_metadata(at, choose(at)); }

 private:
  Entry choose(const Versions& at) {
    const auto& [path, before, after, now] = at;
    if (same(before, after) || same(before, now)) {
      return now;
    }
    if (!same(after, now) && is_copy_of_image_file(store_, {path, after, now})) {
      return before;
    }
    if (!same(after, now) && is_copy_of_image_file(store_, {path, before, now})) {
      return now;
    }
    if (path.empty()) {
      workspace_after_ = after.id;
    }
    // `git gc` rewrites this list, which only a dumb HTTP server reads.
    if (!is_plain() && path.ends_with("/info/refs") && is_in_git(path)) {
      return revert_if_untouched(at);
    }
    // These three are not the workspace's to make or to delete.
    if ((path == top_path || path == worktree_folder || path == machine_folder) &&
        !(before.is_folder() && after.is_folder() && now.is_folder())) {
      return now;
    }
    if (options_.is_restore && path.ends_with(".lock") && is_in_git(parent_path(path))) {
      return now;
    }
    if (path == top_path) {
      return revert_top(at);
    }
    if (before.is_uncaptured()) {
      return revert_to_uncaptured(at);
    }
    if (now.is_uncaptured()) {
      return revert_uncaptured(at);
    }
    // A repository that the change removed simply comes back.
    if (!is_plain() && (now.is_folder() || after.is_folder()) &&
        is_git_folder(store_, path, before.is_folder() ? before : after)) {
      return revert_git_folder(at);
    }
    if (now.is_folder() && (after.is_folder() || (after.is_absent() && before.is_folder()))) {
      return revert_folder(at);
    }
    if (same(after, now)) {
      return before;
    }
    if (before.is_folder() && after.is_folder()) {
      return revert_in_missing_folder(at);
    }
    return before.is_file() && after.is_file() && now.is_file() ? revert_file(at)
                                                                : conflict(at, changed_since);
  }

  Entry with_carried_metadata(const Versions& at, Entry result) {
    if (result.state.has_content() && result.state.kind == at.now.state.kind &&
        (result.state.metadata || at.now.state.metadata || at.before.state.metadata) &&
        !same(result, at.now)) {
      const bool goes_back = at.before.state.kind == result.state.kind &&
                             (at.before.state.metadata || knows_metadata_);
      carry_over(result, goes_back ? with_ownership_reverted(at) : at.now, at.now);
    }
    return result;
  }

  // An owner or an attribute that somebody has set since the change stays.
  Entry with_ownership_reverted(const Versions& at) {
    if (!options_.is_merge && carry_the_same(at.after, at.now)) {
      return at.before;
    }
    Entry file = at.now;
    if (!options_.is_merge) {
      set_ownership(file, OwnershipMerge{ownership_of(at.before), ownership_of(at.after),
                                         ownership_of(at.now), /*overrules=*/false}
                              .wanted);
    } else if (const MergedOwnership merge = merged_ownership(store_, at.before, at.after, at.now);
               !merge.has_clash || overrules(at.path, rights_set_on_both_sides)) {
      set_ownership(file, merge.wanted);
    }
    return file;
  }

  bool same(const Entry& one, const Entry& other) { return are_same(store_, one, other); }
  [[nodiscard]] bool is_plain() const { return options_.on_conflict == OnConflict::keep_present; }

  // Whether to go back in spite of it.
  bool overrules(const std::string& path, std::string_view reason) {
    if (options_.on_conflict == OnConflict::report) {
      notes_.conflicts.push_back({path, std::string{reason}});
    }
    return options_.on_conflict == OnConflict::go_back;
  }

  Entry conflict(const Versions& at, std::string_view reason) {
    return overrules(at.path, reason) ? at.before : at.now;
  }

  // For what is of too little weight to refuse an undo for.
  Entry revert_if_untouched(const Versions& at) {
    return Reverter{store_, {.on_conflict = OnConflict::keep_present}, notes_, knows_metadata_}
        .revert(at);
  }

  // The state whose mode, owner and attributes the path is to have.
  NodeState rights_for(const Versions& at) {
    const auto& [path, before, after, now] = at;
    if (after.is_absent()) {
      return (is_plain() ? before : now).state;
    }
    if (before.state.has_rights_of(after.state) || before.state.has_rights_of(now.state)) {
      return now.state;
    }
    return (after.state.has_rights_of(now.state) ? before : conflict(at, changed_since)).state;
  }

  Entry revert_top(const Versions& at) {
    Entry top = Entry::folder({});
    top.state.take_rights_of(rights_for(at));
    if (constexpr std::uint16_t entering = 0500;
        (at.now.state.mode & entering) != entering && top.state.mode != at.now.state.mode) {
      notes_.to_reopen.emplace_back(at.path, top.state.mode);
    }
    return top;
  }

  Entry revert_to_uncaptured(const Versions& at) {
    const SkipReason reason = at.before.state.reason;
    if (reason != SkipReason::cache) {
      notes_.left.push_back(
          {at.path, reason, at.now.is_absent() ? std::optional{true} : std::nullopt});
    }
    return at.now;
  }

  Entry revert_uncaptured(const Versions& at) {
    const auto& [path, before, after, now] = at;
    const SkipReason reason = now.state.reason;
    // A tool has made a cache where files that git tracked were deleted.
    if (!is_plain() && reason == SkipReason::cache && before.state.is_captured() &&
        lies_in_named_cache(path)) {
      return before;
    }
    if (is_plain() || reason == SkipReason::cache ||
        (reason == SkipReason::mount && same(after, now))) {
      return now;
    }
    if (before.is_absent() && (options_.is_restore || reason == SkipReason::special)) {
      return now;
    }
    if (reason == SkipReason::special && same(after, now)) {
      return before;
    }
    if (reason == SkipReason::unreadable && after.is_skipped_as(reason) &&
        (before.is_file() || before.is_folder())) {
      notes_.to_reopen.emplace_back(path, before.state.mode);
      return now;
    }
    if (reason == SkipReason::mount) {
      overrules(path, "has other files mounted on it");
      return now;
    }
    return conflict(at, only_copy);
  }

  Entry revert_file(const Versions& at) {
    const auto content_of = [](const Entry& entry) {
      return Entry{{.kind = NodeKind::file}, entry.id, entry.chunked};
    };
    Entry result = at.now;
    if (same(content_of(at.after), content_of(at.now))) {
      result = at.before;
    } else if (!same(content_of(at.before), content_of(at.after)) &&
               !same(content_of(at.before), content_of(at.now))) {
      const std::optional<std::string> merged =
          is_plain() ? std::nullopt : merge_versions(store_, at);
      if (!merged) {
        return conflict(at, changed_since);
      }
      result = write_content(store_, *merged, 0);
      notes_.merged.push_back(at.path);
    }
    result.state.take_rights_of(rights_for(at));
    result.state.ignored = at.now.state.ignored;
    return result;
  }

  Listing revert_entries(const FolderVersions& folder) {
    Listing result = folder.now;
    std::set<std::string> databases;
    for (const std::string& name : folder.names()) {
      const Versions at = folder.at(name);
      if (same(at.before, at.after)) {
        continue;
      }
      if (const std::array<std::string, 4> files = database_files(name);
          !is_database(folder, files)) {
        result[name] = revert(at);
      } else if (name != files.back() && databases.insert(files[0]).second) {
        revert_database(folder, files, result);
      }
    }
    return result;
  }

  Entry revert_folder(const Versions& at) {
    const Listing listing = revert_entries({store_, at});
    Entry result = at.now;
    if (!at.before.is_folder()) {
      if (std::ranges::all_of(listing,
                              [](const auto& entry) { return is_disposable(entry.second); }) ||
          (!at.before.is_absent() && overrules(at.path, "holds other files now"))) {
        return at.before;
      }
    } else {
      result.state.take_rights_of(rights_for(at));
    }
    result.id = write_listing(store_, listing);
    return result;
  }

  // Somebody has since removed the folder in which the change was made.
  Entry revert_in_missing_folder(const Versions& at) {
    const Listing listing = revert_entries({store_, at});
    if (std::ranges::all_of(listing, [](const auto& entry) { return entry.second.is_absent(); }) ||
        !overrules(at.path, "has been removed since")) {
      return at.now;
    }
    return {at.before.state, write_listing(store_, listing)};
  }

  [[nodiscard]] bool is_database(const FolderVersions& folder,
                                 const std::array<std::string, 4>& files) const {
    const auto exists = [&](const std::string& name) {
      const Versions at = folder.at(name);
      return std::ranges::any_of(std::array{at.before, at.after, at.now}, [](const Entry& entry) {
        return entry.is_file() || entry.is_uncaptured();
      });
    };
    return !is_plain() && std::any_of(files.begin() + 1, files.end(), exists) && exists(files[0]);
  }

  // SQLite rebuilds the last of the files, its shared memory, so that one's state does not count.
  void revert_database(const FolderVersions& folder, const std::array<std::string, 4>& files,
                       Listing& result) {
    bool is_back = true;
    bool is_untouched = true;
    bool is_captured = true;
    for (const std::string& name : std::span{files}.first(3)) {
      const Versions at = folder.at(name);
      is_back = is_back && same(at.before, at.now);
      is_untouched = is_untouched && same(at.after, at.now);
      is_captured = is_captured && !at.before.is_uncaptured() && !at.now.is_uncaptured();
    }
    const std::string path = child_path(folder.path, files[0]);
    if (!is_back && !is_captured) {
      const std::size_t reopened = notes_.to_reopen.size();
      for (const std::string& name : files) {
        if (const Versions at = folder.at(name); at.now.is_skipped_as(SkipReason::unreadable)) {
          revert(at);
        }
      }
      if (notes_.to_reopen.size() == reopened) {
        overrules(path, "is a database of which only a part is captured");
      }
    } else if (!is_back &&
               (is_untouched || hold_the_same_pages(store_, files[0], folder.after, folder.now) ||
                overrules(path, changed_since))) {
      for (const std::string& name : files) {
        result[name] = with_carried_metadata(folder.at(name), folder.before.get(name));
      }
    }
  }

  Entry revert_git_folder(const Versions& at) {
    const auto& [path, before, after, now] = at;
    if (before.is_folder() && after.is_folder() && git_changes(store_, before, after).empty()) {
      return now;
    }
    if (!now.is_folder()) {
      return conflict(at, "has been removed since");
    }
    if (!before.is_folder()) {
      if (!refs_to_keep(path, read_refs(store_, read_listing(store_, now)), {}).empty()) {
        return now;
      }
      return git_changes(store_, after, now).empty() ? before : conflict(at, changed_since);
    }
    if (!after.is_folder() && !overrules(path, "has been made again since")) {
      return now;
    }
    const FolderVersions folder{store_, {path, before, after.is_folder() ? after : now, now}};
    Listing result = folder.now;
    const std::set<std::string> kept = revert_refs(folder, result);
    for (const std::string& name : folder.names()) {
      if (git_part(name) != GitPart::branch && git_part(name) != GitPart::refs &&
          !kept.contains(name)) {
        result[name] = revert_git_part(folder.at(name), git_part(name), kept);
      }
    }
    if (folder.now.contains(worktree_branch_file)) {
      result[std::string{worktree_branch_file}] =
          revert_worktree_branches(folder, result.get("index"), kept);
    }
    for (const Conflict& harm :
         options_.is_restore
             ? std::vector<Conflict>{}
             : harmed_checkouts(store_, {folder.before, folder.after, folder.now, result},
                                workspace_after_)) {
      overrules((path == worktree_folder ? ".git" : path) + '/' + harm.path, harm.reason);
    }
    Entry reverted{now.state, write_listing(store_, result)};
    reverted.state.take_rights_of(rights_for(at));
    return reverted;
  }

  Entry revert_git_part(const Versions& at, GitPart part, const std::set<std::string>& kept) {
    switch (part) {
      case GitPart::objects:
        return bring_back_objects(at);
      case GitPart::index:
        if (at.now.is_uncaptured() || at.before.is_uncaptured()) {
          return revert(at);
        }
        if (stage_the_same(store_, at.before, at.after)) {
          return at.before.state.has_rights_of(at.after.state) ? at.now : revert_if_untouched(at);
        }
        if (const std::optional<Entry> index = revert_index(store_, at.before, at.after, at.now)) {
          return with_carried_metadata(at, *index);
        }
        return conflict(at, "has the same files staged otherwise now");
      case GitPart::logs:
        return revert_logs(at, kept);
      case GitPart::settings:
        return options_.is_restore && !at.now.is_absent() ? at.now : revert(at);
      case GitPart::worktrees:
        return options_.is_restore && at.now.is_folder() ? with_missing_entries(at) : revert(at);
      case GitPart::scratch:
        return options_.is_restore ? at.now : revert_if_untouched(at);
      default:
        return revert(at);
    }
  }

  // Other checkouts are not the workspace's to rewind, so a restore only brings back lost ones.
  Entry with_missing_entries(const Versions& at) {
    Listing all = read_listing(store_, at.now);
    all.merge(read_listing(store_, at.before));
    return {at.now.state, write_listing(store_, all)};
  }

  // The result starts with orders for the guest, which worktree_branch_file describes.
  Entry revert_worktree_branches(const FolderVersions& folder, const Entry& index,
                                 const std::set<std::string>& kept) {
    Refs before = read_refs(store_, folder.before);
    Refs after = read_refs(store_, folder.after);
    Refs now = read_refs(store_, folder.now);
    std::string lines;
    for (const std::string& name : own_branches(store_, folder.before, folder.after)) {
      if (!before[name].empty() && !after[name].empty() && before[name] != after[name] &&
          before[name] != now[name] && !kept.contains(name) &&
          (now[name] == after[name] || overrules(".git/" + name, "has moved since"))) {
        lines += before[name] + ' ' + name + '\n';
      }
    }
    // A deleted branch or stash comes back whosever it was, since that can harm no other worktree.
    for (const std::string& name :
         names_in_order(store_, folder.before.get(worktree_branch_file))) {
      if (after[name].empty() && now[name].empty() &&
          !options_.moved_refs.contains(folder.path + '/' + name)) {
        lines += before[name] + ' ' + name + '\n';
      }
    }
    for (const std::string& blob : newly_staged(store_, folder.now.get("index"), index)) {
      lines.append(needed_object_prefix).append(blob) += '\n';
    }
    const Entry present = folder.now.get(worktree_branch_file);
    return lines.empty() ? present
                         : write_content(store_,
                                         lines.append(end_of_orders) +
                                             read_content(store_, present).value_or(""),
                                         0644);
  }

  // Whoever removed them: the refs and the index that come back may need any of them.
  Entry bring_back_objects(const Versions& at) {
    if (!at.before.state.is_captured() || same(at.before, at.now)) {
      return at.now;
    }
    if (!at.before.is_folder() || !at.now.is_folder()) {
      return at.now.is_absent()       ? at.before
             : at.now.is_uncaptured() ? revert(at)
                                      : revert_if_untouched(at);
    }
    const FolderVersions folder{store_, at};
    Listing result = folder.now;
    for (const auto& [name, entry] : folder.before) {
      result[name] = bring_back_objects(folder.at(name));
    }
    Entry objects = Entry::folder(write_listing(store_, result));
    objects.state.take_rights_of(rights_for(at));
    return objects;
  }

  // The log of the stash is the list of stashes. The others only tell where refs have been.
  Entry revert_logs(const Versions& at, const std::set<std::string>& kept) {
    if (at.now.is_uncaptured()) {
      return revert(at);
    }
    const auto tree_of = [](const Entry& logs) { return logs.is_folder() ? logs.id : ObjectId{}; };
    const auto stashes_in = [&](const Entry& logs) {
      return entry_at(store_, tree_of(logs), stash_log);
    };
    Entry logs = kept.empty() ? revert_if_untouched(at) : at.now;
    if (!kept.contains(std::string{stash_log})) {
      const Entry stashes = revert({at.path + '/' + std::string{stash_log}, stashes_in(at.before),
                                    stashes_in(at.after), stashes_in(at.now)});
      if (!same(stashes, stashes_in(logs))) {
        logs = Entry::folder(edit_tree(store_, tree_of(logs), {{std::string{stash_log}, stashes}}));
      }
    }
    return logs;
  }

  std::set<std::string> refs_to_keep(const std::string& path, const Refs& now, const Refs& wanted) {
    std::set<std::string> kept;
    // HEAD comes first in this order. If it stays, so must the branch that it names.
    for (const std::string& name : changed_refs(now, wanted)) {
      const bool holds_head =
          kept.contains("HEAD") && now.at("HEAD") == "ref: " + name && !wanted.contains(name);
      if (now.contains(name) && (holds_head || options_.moved_refs.contains(path + '/' + name))) {
        kept.insert(name);
        notes_.kept_refs.push_back(short_ref(name));
      }
    }
    return kept;
  }

  // Returns the refs that stay because outside work has moved them.
  std::set<std::string> revert_refs(const FolderVersions& folder, Listing& result) {
    const Refs before = read_refs(store_, folder.before);
    const Refs after = read_refs(store_, folder.after);
    const Refs now = read_refs(store_, folder.now);
    for (const std::string& branch : options_.is_restore ? branches_of_worktrees(store_, folder.now)
                                                         : std::set<std::string>{}) {
      options_.moved_refs.insert(folder.path + '/' + branch);
    }
    std::set<std::string> kept = refs_to_keep(folder.path, now, before);
    const Versions loose = folder.at("refs");
    const Versions packed = folder.at("packed-refs");
    if (folder.now.contains(worktree_branch_file) ||
        (kept.empty() && same(loose.after, loose.now) && same(packed.after, packed.now))) {
      result["refs"] = revert(loose);
      result["packed-refs"] = revert(packed);
      return kept;
    }
    const auto value_in = [](const Refs& refs, const std::string& name) {
      return refs.contains(name) ? refs.at(name) : "";
    };
    Refs changes;
    for (const std::string& name : changed_refs(before, after)) {
      if (name.starts_with("refs/") && !kept.contains(name) &&
          value_in(now, name) != value_in(before, name) &&
          (value_in(now, name) == value_in(after, name) ||
           overrules(folder.path + '/' + name, "has moved since"))) {
        changes[name] = value_in(before, name);
      }
    }
    // Git has no room for both refs/heads/a and refs/heads/a/b.
    for (auto change = changes.begin(); change != changes.end();) {
      const bool clashes =
          !change->second.empty() && std::ranges::any_of(now, [&](const auto& ref) {
            const bool stays = !changes.contains(ref.first) || !changes.at(ref.first).empty();
            return stays && (ref.first.starts_with(change->first + '/') ||
                             change->first.starts_with(ref.first + '/'));
          });
      if (clashes) {
        overrules(folder.path + '/' + change->first, "has another ref in its way");
      }
      change = clashes ? changes.erase(change) : std::next(change);
    }
    if (!changes.empty()) {
      write_refs(store_, result, changes);
    }
    return kept;
  }

  Transaction& store_;
  RevertOptions options_;
  RevertNotes& notes_;
  bool knows_metadata_;  // of the state before the change
  ObjectId workspace_after_{};
};

}  // namespace

ObjectId revert_trees(Transaction& store, const ObjectId& before, const ObjectId& after,
                      const ObjectId& now, const RevertOptions& options, RevertNotes& notes) {
  // A renamed file comes back under its old name anyway, so it needs such care only if it has been
  // given another owner or other attributes since.
  TreeEdits after_edits;
  TreeEdits now_edits;
  // In a merge, an ignored file would move to where git sees it.
  const std::vector<Difference> differences =
      options.is_merge ? std::vector<Difference>{} : diff_trees(store, before, after);
  for (const auto& [from, to] : find_renames(store, differences)) {
    const std::string old_folder = parent_path(from->path);
    if (is_in_machine(from->path) || is_in_machine(to->path) || is_in_git(old_folder) ||
        is_in_git(parent_path(to->path))) {
      continue;
    }
    const Entry moved = entry_at(store, now, to->path);
    if (to->to.state.has_content() && ownership_of(moved) == ownership_of(to->to)) {
      continue;
    }
    const bool is_there = are_same(store, moved, to->to) ||
                          (moved.is_folder() && !read_listing(store, to->to).empty());
    if (is_there && entry_at(store, now, from->path).is_absent() &&
        entry_at(store, now, old_folder).is_folder()) {
      after_edits.insert({{from->path, from->from}, {to->path, {}}});
      now_edits.insert({{from->path, moved}, {to->path, {}}});
    }
  }
  const Entry target = Reverter{store, options, notes, knows_metadata(store, before)}.revert(
      {"", Entry::folder(before), Entry::folder(edit_tree(store, after, after_edits)),
       Entry::folder(edit_tree(store, now, now_edits))});
  return with_names_that_stay(store, before, now, target.id);
}

}  // namespace envhost::checkpoint
