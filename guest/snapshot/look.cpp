#include "guest/snapshot/look.hpp"

#include "guest/files/tree_walker.hpp"
#include "guest/snapshot/watcher.hpp"

namespace envhost::guest {
namespace {

constexpr std::int64_t largest_inline = 256 * limits::kib;

bool holds_captured(const TrackedNode& node) {
  return node.folder && std::ranges::any_of(node.folder->entries, [](const auto& entry) {
           return entry.second.state.is_captured();
         });
}

}  // namespace

bool Look::run(TrackedFolder& top, Fd top_fd) {
  visit({top, std::make_shared<const Fd>(std::move(top_fd)), "", {}, false});
  tasks_.run([this](Task& task) { enter(task); });
  for (const auto& [folder, name] : next_doubts_) {
    folder->doubt(name, Doubt::check);
  }
  return !newly_linked_.empty() && doubt_other_names(top);
}

void Look::enter(Task& task) {
  call_.throw_if_cancelled();
  TrackedNode& node = *task.node;
  Fd fd = open_directory(task.parent_fd->get(), task.name);
  if (!fd && code_of_errno(errno) == Code::busy) {
    throw system_failure("cannot list " + in_quotes(task.path));
  }
  // Listing needs the right to read it, and all else the right to search it.
  if (!fd || !stat_at(fd.get(), ".")) {
    const bool has_gone = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    settle(node, task.path, has_gone ? NodeState{} : NodeState::skipped(SkipReason::unreadable));
    doubt_next_time(*task.parent, task.name);
    return;
  }
  if (task.starts_ignored && !task.standing.included) {
    task.standing.crowded = is_crowded(task.parent_fd->get(), task.name);
    if (task.standing.crowded && !holds_captured(node)) {
      settle(node, task.path, NodeState::skipped(SkipReason::ignored));
      return;
    }
  }
  settle(node, task.path, task.state);
  if (!node.folder) {
    node.folder = std::make_unique<TrackedFolder>(task.parent->watcher, task.parent, task.name);
  }
  const bool was_crowded = std::exchange(node.folder->crowded, task.standing.crowded);
  visit({*node.folder, std::make_shared<const Fd>(std::move(fd)), std::move(task.path),
         task.standing, task.whole || was_crowded != task.standing.crowded});
}

void Look::visit(Visit here) {
  TrackedFolder& folder = here.folder;
  const int fd = here.fd->get();
  const std::map<std::string, Doubt> doubts = std::exchange(folder.doubts, {});
  const auto rules_doubt = doubts.find(".gitignore");
  here.whole = std::exchange(folder.wholly_doubted, false) || here.whole ||
               (rules_doubt != doubts.end() && rules_doubt->second == Doubt::changed);
  if (!here.whole) {
    for (const auto& [name, doubt] : doubts) {
      examine(here, name, doubt);
    }
    return;
  }
  struct stat status{};
  ::fstat(fd, &status);
  folder.watcher.watch(folder, fd, status);
  std::vector<DirectoryEntry> present = read_directory(fd);
  std::ranges::sort(present, {}, &DirectoryEntry::name);
  const auto is_present = [&](const std::string& name) {
    return std::ranges::binary_search(present, name, {}, &DirectoryEntry::name);
  };
  folder.rules = folder.parent != nullptr ? folder.parent->rules : IgnoreRules{};
  if (is_present(".gitignore")) {
    folder.rules = folder.rules.within(fd, here.path);
  }
  // A name that is renamed over while the folder is listed can be missed, so each is asked for.
  for (auto known = folder.entries.begin(); known != folder.entries.end();) {
    if (const std::string& name = (known++)->first; !is_present(name)) {
      examine(here, std::string{name}, Doubt::changed);
    }
  }
  for (std::size_t index = 0; index < present.size(); ++index) {
    const std::string& name = present[index].name;
    if (index == 0 || name != present[index - 1].name) {
      const auto doubt = doubts.find(name);
      examine(here, name, doubt != doubts.end() ? doubt->second : Doubt::check);
    }
  }
}

void Look::examine(const Visit& here, const std::string& name, Doubt doubt) {
  const std::optional<struct stat> status = stat_at(here.fd->get(), name);
  const bool has_gone = !status && errno == ENOENT;
  TrackedNode& node = here.folder.entries[name];
  std::string path = join_path(here.path, name);
  if (!status) {
    settle(node, path, has_gone ? NodeState{} : NodeState::skipped(SkipReason::unreadable));
    if (has_gone) {
      here.folder.entries.erase(name);
    }
    return;
  }
  Standing standing = here.standing;
  const NodeState state = rules_.judge(here.folder, path, *status, node.state, standing);
  if (state.kind == NodeKind::folder) {
    tasks_.push({here.fd, &here.folder, &node, name, std::move(path), state, standing,
                 standing.ignored && !here.standing.ignored,
                 here.whole || doubt == Doubt::changed});
  } else if (state.has_content()) {
    examine_file(here, name, {std::move(path), state}, *status, doubt);
  } else {
    settle(node, path, state);
  }
}

void Look::examine_file(const Visit& here, const std::string& name, TreeRecord record,
                        const struct stat& status, Doubt doubt) {
  TrackedNode& node = here.folder.entries[name];
  record.stamp = here.stamper.stamp(status);
  record.size = static_cast<std::uint64_t>(status.st_size);
  const bool has_other_names = status.st_nlink > 1;
  // A change through another name sends this folder no event.
  if (has_other_names || record.stamp == 0) {
    doubt_next_time(here.folder, name);
  }
  if (has_other_names && (!node.has_other_names || node.inode != status.st_ino)) {
    const std::lock_guard lock{mutex_};
    newly_linked_.insert(status.st_ino);
  }
  node.has_other_names = has_other_names;
  node.inode = status.st_ino;
  if (doubt == Doubt::check && record.stamp != 0 && record.stamp == node.stamp &&
      record.state == node.state) {
    return;
  }
  if (status.st_size <= largest_inline && inline_room_.fetch_sub(status.st_size + 512) > 0) {
    read_into(record, here.fd->get(), name, rules_.max_file_size(), here.local);
  }
  node.state = record.state;
  node.stamp = record.stamp;
  node.folder.reset();
  sender_.send(record);
}

// For all but files and links.
void Look::settle(TrackedNode& node, const std::string& path, const NodeState& state) {
  if (state.kind != NodeKind::folder) {
    node.folder.reset();
  }
  if (std::exchange(node.state, state) != state) {
    sender_.send({path, state});
  }
}

void Look::doubt_next_time(TrackedFolder& folder, const std::string& name) {
  const std::lock_guard lock{mutex_};
  next_doubts_.emplace_back(&folder, name);
}

bool Look::doubt_other_names(TrackedFolder& folder) const {
  bool found = false;
  for (auto& [name, node] : folder.entries) {
    if (node.folder) {
      found = doubt_other_names(*node.folder) || found;
    } else if (!node.has_other_names && newly_linked_.contains(node.inode)) {
      folder.doubt(name, Doubt::check);
      found = true;
    }
  }
  return found;
}

}  // namespace envhost::guest
