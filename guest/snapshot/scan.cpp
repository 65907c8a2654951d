#include "guest/snapshot/scan.hpp"

#include <boost/container_hash/hash.hpp>

#include "guest/files/tree_walker.hpp"
#include "guest/snapshot/file_reader.hpp"
#include "guest/snapshot/hidden_names.hpp"
#include "guest/snapshot/watcher.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t most_excluded_entries = 5000;

bool holds_captured(const TrackedNode& node) {
  return node.folder && std::ranges::any_of(node.folder->entries, [](const auto& entry) {
           return entry.second.state.is_captured();
         });
}

bool has_changed(const TrackedFolder& folder, const std::string& name) {
  const auto found = folder.dirty.find(name);
  return found != folder.dirty.end() && found->second == Dirty::changed;
}

// Whether the folder's .gitignore or .git/info/exclude may have changed.
bool has_new_rules(const TrackedFolder& folder) {
  const TrackedFolder* on_the_way = &folder;
  for (const char* name : {".git", "info", "exclude"}) {
    if (on_the_way == nullptr) {
      break;
    }
    if (has_changed(*on_the_way, name)) {
      return true;
    }
    const auto found = on_the_way->entries.find(name);
    on_the_way = found != on_the_way->entries.end() ? found->second.folder.get() : nullptr;
  }
  return has_changed(folder, ".gitignore");
}

}  // namespace

bool Scan::run(TrackedFolder& top, Fd top_fd) {
  visit({top, std::make_shared<const Fd>(std::move(top_fd)), "", {}, false, setting_.top_owner});
  tasks_.run([this](Task& task) { enter(task); });
  for (const auto& [folder, name] : next_marks_) {
    folder->mark(name, Dirty::check);
  }
  const bool has_marked_caches =
      has_seen_index_ && !setting_.lists_image && mark_tracked_caches(top, "");
  const bool has_uncovered = !names_on_fuse_root_.empty() && uncover_names_in_image(top);
  return (!newly_linked_.empty() && mark_other_names(top)) || has_marked_caches || has_uncovered;
}

// Two folders are reached by their absolute paths, for which system calls ignore the parent.
std::string Scan::real_name(const std::string& path, const std::string& name) const {
  if (setting_.machine != nullptr && path == machine_folder) {
    return "/";
  }
  return setting_.worktree && path == worktree_folder ? setting_.worktree->folder() : name;
}

std::string Scan::absolute_path(const std::string& path) const {
  return setting_.machine != nullptr && is_in_machine(path) ? shown_path(path)
                                                            : join_path(setting_.workspace, path);
}

// What is captured stays so, or one stray tag or `git rm --cached` could put sources beyond undo.
// For a known cache no index is read here: mark_tracked_caches() asks once an index has changed.
bool Scan::is_more_than_cache(TrackedNode& node, const std::string& path) {
  if (node.state == NodeState::skipped(SkipReason::cache)) {
    return std::exchange(node.is_newly_in_git, false);
  }
  return node.state.has_content() || holds_captured(node) || indexes_.track(absolute_path(path));
}

NodeState Scan::judge(const Visit& here, TrackedNode& node, const std::string& path,
                      const struct stat& status, Inherited& inherited) {
  const Inherited from_above = inherited;
  NodeState state = setting_.rules.judge(here.folder, path, status, inherited);
  if (!inherited.in_cache || !is_more_than_cache(node, path)) {
    return state;
  }
  inherited = from_above;
  return setting_.rules.judge(here.folder, path, status, inherited, /*is_tracked=*/true);
}

void Scan::enter(Task& task) {
  setting_.call.throw_if_cancelled();
  TrackedNode& node = *task.node;
  Fd fd = open_directory(task.parent_fd->get(), real_name(task.path, task.name));
  if (!fd && code_of_errno(errno) == Code::busy) {
    throw system_failure("cannot list " + in_quotes(task.path));
  }
  // Listing needs the right to read it, and all else the right to search it.
  if (!fd || !stat_at(fd.get(), ".")) {
    const bool has_gone = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    report(node, task.path, has_gone ? NodeState{} : NodeState::skipped(SkipReason::unreadable),
           has_gone ? 0 : node.inode);
    mark_for_next_scan(*task.parent, task.name);
    return;
  }
  if (is_foreign_mount(task.parent_fd->get(), task.path, fd.get())) {
    report(node, task.path, NodeState::skipped(SkipReason::mount));
    mark_for_next_scan(*task.parent, task.name);  // no event tells of an unmount
    return;
  }
  // A machine is held with its tagged caches, since programs need what they have installed there.
  if (setting_.machine == nullptr && !task.inherited.included && !task.inherited.in_git &&
      !task.inherited.in_cache && !holds_captured(node) && is_tagged_as_cache(fd.get()) &&
      !holds_environment(fd.get(), /*looks_deeper=*/task.whole) &&
      !is_more_than_cache(node, task.path)) {
    report(node, task.path, NodeState::skipped(SkipReason::cache));
    mark_for_next_scan(*task.parent, task.name);  // the tag may go
    return;
  }
  report(node, task.path, task.state);
  if (!node.folder) {
    node.folder = std::make_unique<TrackedFolder>(task.parent->watcher, task.parent, task.name);
  }
  visit({*node.folder, std::make_shared<const Fd>(std::move(fd)), std::move(task.path),
         task.inherited, task.whole, task.owner});
}

void Scan::visit(Visit here) {
  here.whole =
      std::exchange(here.folder.all_dirty, false) || here.whole || has_new_rules(here.folder);
  const std::map<std::string, Dirty> dirty = std::exchange(here.folder.dirty, {});
  if (here.whole) {
    visit_all(here, dirty);
  } else {
    for (const auto& [name, level] : dirty) {
      examine(here, name, level);
    }
  }
}

void Scan::visit_all(const Visit& here, const std::map<std::string, Dirty>& dirty) {
  TrackedFolder& folder = here.folder;
  const int fd = here.fd->get();
  struct stat status{};
  ::fstat(fd, &status);
  folder.watcher.watch(folder, fd, status);
  std::vector<DirectoryEntry> present = read_directory(fd);
  if (setting_.worktree && (here.path.empty() || here.path == worktree_folder)) {
    present.push_back({std::string{here.path.empty() ? worktree_folder : worktree_branch_file}});
  }
  if (setting_.machine != nullptr && here.path.empty()) {
    present.resize(setting_.lists_image && !is_workspace_on_root_ ? 0 : present.size());
    present.push_back({std::string{machine_folder}});
  }
  std::ranges::sort(present, {}, &DirectoryEntry::name);
  const auto is_present = [&](const std::string& name) {
    return std::ranges::binary_search(present, name, {}, &DirectoryEntry::name);
  };
  folder.rules = folder.parent != nullptr ? folder.parent->rules : setting_.outer_ignores;
  if (!here.inherited.ignored && is_present(".git")) {
    folder.rules = folder.rules.with_excludes_of(fd, here.path);
  }
  if (!here.inherited.ignored && is_present(".gitignore")) {
    folder.rules = folder.rules.within(fd, here.path);
  }
  // A name that is renamed over while the folder is listed can be missed, so each is asked for.
  for (auto known = folder.entries.begin(); known != folder.entries.end();) {
    if (const std::string& name = (known++)->first; !is_present(name)) {
      examine(here, std::string{name}, Dirty::changed);
    }
  }
  for (std::size_t index = 0; index < present.size(); ++index) {
    const std::string& name = present[index].name;
    if (index == 0 || name != present[index - 1].name) {
      const auto mark = dirty.find(name);
      examine(here, name, mark != dirty.end() ? mark->second : Dirty::check);
    }
  }
}

void Scan::examine(const Visit& here, const std::string& name, Dirty level) {
  std::string path = join_path(here.path, name);
  if (setting_.worktree && lies_in(here.path, worktree_folder) &&
      !setting_.worktree->covers(std::string_view{path}.substr(worktree_folder.size() + 1))) {
    return;
  }
  if (here.inherited.in_machine) {
    if (const std::string absolute = shown_path(path); Machine::omits(absolute) ||
                                                       absolute == setting_.workspace ||
                                                       stays_pristine(here, name, absolute)) {
      return;
    }
  }
  TrackedNode& node = here.folder.entries[name];
  if (setting_.worktree && here.path == worktree_folder && name == worktree_branch_file) {
    TreeRecord record{std::move(path),
                      {.kind = NodeKind::file, .mode = 0644},
                      Payload::whole,
                      setting_.worktree->branches()};
    report_file(node, record);
    mark_for_next_scan(here.folder, name);
    return;
  }
  const std::optional<struct stat> status = stat_at(here.fd->get(), real_name(path, name));
  if (!status) {
    const bool has_gone = errno == ENOENT;
    report(node, path, has_gone ? NodeState{} : NodeState::skipped(SkipReason::unreadable));
    if (has_gone) {
      here.folder.entries.erase(name);
    }
    return;
  }
  if (here.inherited.in_git && name == "index" && (here.whole || node.stamp != stamp_of(*status))) {
    has_seen_index_ = true;
  }
  Inherited inherited = here.inherited;
  if (setting_.machine != nullptr && path == machine_folder) {
    inherited.in_machine = inherited.ignored = true;
  }
  const bool is_engines =
      here.inherited.in_machine && setting_.machine->engine_files().has(shown_path(path));
  const bool is_of_image = !is_engines && is_image_file(here, path, *status);
  struct stat judged = *status;
  judged.st_size =
      is_of_image ? 0 : judged.st_size;  // the store has room for any file of the image
  NodeState state =
      here.inherited.in_machine && !is_engines && setting_.machine->is_mount(shown_path(path))
          ? NodeState::skipped(SkipReason::mount)
          : judge(here, node, path, judged, inherited);
  if (is_of_image && state.has_content()) {
    report_image_file(here, name, {std::move(path), state}, *status);
    return;
  }
  if (setting_.lists_image && S_ISREG(status->st_mode)) {
    return;
  }
  if (state.is_captured()) {
    state.metadata = metadata_of(here, node, real_name(path, name), *status, level);
  }
  if (setting_.machine != nullptr && state.is_captured()) {
    // The image's list may have been made while git tracked nothing in this cache.
    state.pristine =
        here.inherited.in_machine && !inherited.in_cache && state.kind == NodeKind::folder &&
        setting_.machine->is_pristine(here.fd->get(), name, shown_path(path), setting_.workspace);
  }
  if (state.pristine && !setting_.lists_image) {
    node.folder.reset();
    report(node, path, state);
    mark_for_next_scan(here.folder, name);  // no event tells of a copy-up
    return;
  }
  if (is_engines) {
    examine_engine_file(here, name, {std::move(path), state}, *status);
    return;
  }
  if (state.has_content()) {
    examine_file(here, name, {std::move(path), state}, *status, level);
    return;
  }
  if (std::exchange(node.inode, status->st_ino) != status->st_ino) {
    node.excluded.reset();
  }
  if (state.kind == NodeKind::folder) {
    tasks_.push({here.fd, &here.folder, &node, name, std::move(path), state, inherited,
                 here.whole || level == Dirty::changed, Owner::of(*status)});
  } else if (state.reason == SkipReason::cache || state.reason == SkipReason::special ||
             state.reason == SkipReason::mount) {
    report(node, path, state);
  } else if (S_ISDIR(status->st_mode)) {
    examine_excluded_folder(here, name, path);
  } else {
    report(node, path, state, wire::fingerprint_of(*status));
  }
}

std::shared_ptr<const PathMetadata> Scan::metadata_of(const Visit& here, const TrackedNode& node,
                                                      const std::string& name,
                                                      const struct stat& status,
                                                      Dirty level) const {
  const std::shared_ptr<const PathMetadata>& known = node.state.metadata;
  const bool is_unchanged = level == Dirty::check && node.stamp == stamp_of(status);
  if (setting_.machine != nullptr) {
    return is_unchanged && known && !known->is_carried()
               ? known
               : metadata_at(here.fd->get(), name, status);
  }
  // A folder that is only on the way to a change has had no event of its own.
  const bool is_passed = level == Dirty::check && node.folder && !here.whole;
  std::string attributes = known ? known->attributes : "";
  if (!setting_.knows_attributes || (!is_unchanged && !is_passed) || lack_an_id(attributes)) {
    attributes = attributes_at(here.fd->get(), name, status);
  }
  return carried_metadata(status, std::move(attributes), here.owner, setting_.restorer);
}

bool Scan::stays_pristine(const Visit& here, const std::string& name, const std::string& path) {
  const auto known = here.folder.entries.find(name);
  const bool stays = known != here.folder.entries.end() && known->second.state.pristine &&
                     setting_.machine->is_pristine(here.fd->get(), name, path, setting_.workspace);
  if (stays) {
    mark_for_next_scan(here.folder, name);
  }
  return stays;
}

// Git's state is read for each step that touches it, so all but its objects is stored at once.
bool Scan::is_image_file(const Visit& here, const std::string& path,
                         const struct stat& status) const {
  const Machine* machine = setting_.machine;
  return machine != nullptr && S_ISREG(status.st_mode) && machine->is_of_image(status) &&
         (here.inherited.in_machine ||
          (is_workspace_on_root_ && !machine->is_mount(join_path(setting_.workspace, path)) &&
           (!here.inherited.in_git || path.find("/objects/") != std::string::npos)));
}

// A change through another of its names makes that one newly linked, which has this one checked.
void Scan::report_image_file(const Visit& here, const std::string& name, TreeRecord record,
                             const struct stat& status) {
  TrackedNode& node = here.folder.entries[name];
  if (node.stamp != image_stamp || node.state.ignored != record.state.ignored) {
    record.state.metadata = metadata_at(here.fd->get(), name, status);
    record.size = static_cast<std::uint64_t>(status.st_size);
    record.stamp = image_stamp;
    setting_.sender.send(record);
  }
  record.state.metadata.reset();
  node = {.state = record.state,
          .stamp = image_stamp,
          .fingerprint = wire::fingerprint_of(status),
          .inode = status.st_ino};
}

void Scan::examine_file(const Visit& here, const std::string& name, TreeRecord record,
                        const struct stat& status, Dirty level) {
  TrackedNode& node = here.folder.entries[name];
  const bool has_other_names = status.st_nlink > 1;
  if (has_other_names && (!node.has_other_names || node.inode != status.st_ino)) {
    const std::lock_guard lock{mutex_};
    newly_linked_.insert(status.st_ino);
    if (is_on_fuse_root(here.fd->get())) {
      names_on_fuse_root_[status.st_ino] = static_cast<std::int64_t>(status.st_nlink);
    }
  }
  node.has_other_names = has_other_names;
  node.inode = status.st_ino;
  record.fingerprint = wire::fingerprint_of(status);
  if (const std::uint64_t stamp = stamp_of(status);
      level == Dirty::check && stamp == node.stamp && record.state == node.state) {
    node.fingerprint = record.fingerprint;
  } else {
    record.size = static_cast<std::uint64_t>(status.st_size);
    record.stamp = here.stamper.stamp(status);
    if (const auto written = setting_.written.find(record.path);
        written != setting_.written.end() && written->second == stamp) {
      record.payload = Payload::as_written;
      record.stamp = stamp;
    } else if (status.st_size <= largest_inline &&
               (setting_.lists_image || inline_room_.fetch_sub(status.st_size + 512) > 0)) {
      read_inline(record, here.fd->get(), name, here.local);
    } else if (node.state == NodeState::skipped(SkipReason::unreadable) &&
               !Fd{::openat(here.fd->get(), name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)}) {
      record.state = node.state;
    }
    report_file(node, record);
  }
  // A change through another name sends this folder no event.
  if (has_other_names || node.stamp == 0) {
    mark_for_next_scan(here.folder, name);
  }
}

// Its portable text is sent at once, since read_workspace would give the file's own bytes.
void Scan::examine_engine_file(const Visit& here, const std::string& name, TreeRecord record,
                               const struct stat& status) {
  TrackedNode& node = here.folder.entries[name];
  mark_for_next_scan(here.folder, name);  // a write to a mounted file sends its folder no event
  record.fingerprint = wire::fingerprint_of(status);
  if (stamp_of(status) == node.stamp && record.state == node.state) {
    node.fingerprint = record.fingerprint;
    return;
  }
  if (record.state.has_content()) {
    read_inline(record, here.fd->get(), name, here.local, max_whole_file);
  }
  if (record.payload == Payload::whole) {
    record.content =
        setting_.machine->engine_files().capture(shown_path(record.path), record.content);
    record.size = record.content.size();
  }
  if (record.state.has_content() &&
      (record.payload != Payload::whole || record.size > max_whole_file)) {
    record.state = NodeState::skipped(SkipReason::too_large);
  }
  report_file(node, record);
}

// The folder's fingerprint changes when a file in it is changed or deleted, but not when one is
// added, since that destroys nothing. A folder with too many entries is known by its inode alone.
void Scan::examine_excluded_folder(const Visit& here, const std::string& name,
                                   const std::string& path) {
  TrackedNode& node = here.folder.entries[name];
  ExcludedFiles now{.too_many = node.excluded && node.excluded->too_many};
  if (Fd top = now.too_many ? Fd{} : open_directory(here.fd->get(), name)) {
    bool is_watched = here.folder.watcher.watch_inside(here.folder, name, top.get());
    TreeWalker walker{std::move(top)};
    std::size_t count = 0;
    for (std::optional<TreeWalker::Entry> entry; !now.too_many && (entry = walker.next());) {
      now.too_many = ++count > most_excluded_entries || entry->depth > max_snapshot_depth;
      if (entry->type != DT_DIR) {
        const std::optional<struct stat> status = stat_at(entry->parent->get(), entry->name);
        now.fingerprints.push_back(status ? wire::fingerprint_of(*status) : 0);
      } else if (const Fd* inner = walker.enter(*entry)) {
        is_watched =
            is_watched && here.folder.watcher.watch_inside(here.folder, name, inner->get());
      }
    }
    if (!is_watched && !now.too_many) {
      mark_for_next_scan(here.folder, name);
    }
  }
  std::ranges::sort(now.fingerprints);
  std::uint64_t fingerprint = node.inode;
  if (node.excluded &&
      (now.too_many || std::ranges::includes(now.fingerprints, node.excluded->fingerprints))) {
    fingerprint = node.fingerprint;
  } else if (!now.too_many) {
    boost::hash_range(fingerprint, now.fingerprints.begin(), now.fingerprints.end());
    fingerprint += node.excluded && fingerprint == node.fingerprint ? 1 : 0;
  }
  const bool is_too_deep = here.inherited.depth >= max_snapshot_depth;
  report(node, path, NodeState::skipped(is_too_deep ? SkipReason::too_deep : SkipReason::excluded),
         fingerprint);
  node.excluded =
      std::make_unique<ExcludedFiles>(now.too_many ? ExcludedFiles{{}, true} : std::move(now));
}

void Scan::report_file(TrackedNode& node, TreeRecord& record) {
  if (!record.state.has_content()) {
    report(node, record.path, record.state,
           record.state.kind == NodeKind::absent ? 0 : record.fingerprint);
    return;
  }
  const std::uint64_t hash = record.payload == Payload::whole ? hash_of_content(record.content) : 0;
  const bool is_same = hash != 0 && hash == node.content_hash && record.state == node.state;
  const bool has_new_stamp = std::exchange(node.stamp, record.stamp) != record.stamp;
  node.state = record.state;
  node.content_hash = hash;
  node.fingerprint = record.fingerprint;
  node.folder.reset();
  node.excluded.reset();
  if (!is_same) {
    setting_.sender.send(record);
  } else if (has_new_stamp) {
    record.payload = Payload::unchanged;
    setting_.sender.send(record, "");
  }
}

// For all but files and links.
void Scan::report(TrackedNode& node, const std::string& path, const NodeState& state,
                  std::uint64_t fingerprint) {
  if (state.kind != NodeKind::folder) {
    node.folder.reset();
  }
  node.excluded.reset();
  node.stamp = node.content_hash = 0;
  if (node.state != state || node.fingerprint != fingerprint) {
    node.state = state;
    node.fingerprint = fingerprint;
    setting_.sender.send({.path = path, .state = state, .fingerprint = fingerprint});
  }
}

void Scan::mark_for_next_scan(TrackedFolder& folder, const std::string& name) {
  const std::lock_guard lock{mutex_};
  next_marks_.emplace_back(&folder, name);
}

bool Scan::mark_other_names(TrackedFolder& folder) const {
  bool found = false;
  for (auto& [name, node] : folder.entries) {
    if (node.folder) {
      found = mark_other_names(*node.folder) || found;
    } else if (!node.has_other_names && newly_linked_.contains(node.inode)) {
      folder.mark(name, Dirty::check);
      found = true;
    }
  }
  return found;
}

// The image is searched only for a file with more names than the scans have seen. Every pristine
// folder is marked already, so the next scan enters those that are no longer so.
bool Scan::uncover_names_in_image(const TrackedFolder& top) {
  std::vector<std::string> pristine;
  const auto count_names = [&](const auto& self, const TrackedFolder& folder,
                               const std::string& path) -> void {
    for (const auto& [name, node] : folder.entries) {
      if (node.folder) {
        self(self, *node.folder, join_path(path, name));
      } else if (node.state.pristine) {
        pristine.push_back(shown_path(join_path(path, name)));
      } else if (const auto file = names_on_fuse_root_.find(node.inode);
                 file != names_on_fuse_root_.end()) {
        --file->second;
      }
    }
  };
  count_names(count_names, top, "");
  std::set<ino_t> incomplete;
  for (const auto& [inode, unseen] : names_on_fuse_root_) {
    if (unseen > 0) {
      incomplete.insert(inode);
    }
  }
  bool found = false;
  for (const std::string& folder : pristine) {
    found = (!incomplete.empty() && uncover_names(folder, incomplete)) || found;
  }
  return found;
}

bool Scan::mark_tracked_caches(TrackedFolder& folder, const std::string& path) {
  bool found = false;
  for (auto& [name, node] : folder.entries) {
    if (node.folder) {
      found = mark_tracked_caches(*node.folder, join_path(path, name)) || found;
    } else if (node.state == NodeState::skipped(SkipReason::cache) &&
               indexes_.track(absolute_path(join_path(path, name)))) {
      node.is_newly_in_git = found = true;
      folder.mark(name, Dirty::changed);
    }
  }
  return found;
}

}  // namespace envhost::guest
