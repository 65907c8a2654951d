#include "guest/watch/folder_watch.hpp"

#include <filesystem>

#include "guest/files/staged_file.hpp"
#include "guest/files/tree_walker.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t most_waiting_events = 10'000;
constexpr std::size_t most_pending_moves = 256;

}  // namespace

FolderWatch::FolderWatch(SharedInotify& inotify, WatchedFolder top, bool recursive, User user,
                         const Call& call)
    : inotify_{inotify},
      top_{std::move(top.fd)},
      hides_{std::move(top.hides)},
      recursive_{recursive},
      user_{std::move(user)} {
  if (recursive_) {
    watch_tree(top_.duplicate(), "", &call);
  } else {
    add_watch(top_.get(), "");
  }
}

void FolderWatch::on_event(const Event& event) {
  for (std::vector<Event> events{event}; !events.empty(); events = std::exchange(released_, {})) {
    for (const Event& next : events) {
      try {
        dispatch(next);
      } catch (const std::exception&) {
        changes_.overflowed = true;  // a folder is too deep, or there are too many folders
      }
    }
  }
}

void FolderWatch::on_queue_empty(Clock::time_point overdue) {
  std::erase_if(pending_moves_, [&](const auto& move) { return move.second.begun < overdue; });
  listed_.clear();
}

void FolderWatch::dispatch(const Event& event) {
  const auto folder = folders_.find(event.watch);
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    on_overflow();
  } else if (displaced_.folders.contains(event.watch) && event.name.empty()) {
    displaced_ = {};  // its count of links has changed, so it was replaced and not exchanged
  } else if (folder == folders_.end()) {
    hold_if_moving(event);
  } else if ((event.mask & IN_IGNORED) != 0) {
    folders_.erase(folder);
  } else if (!event.name.empty()) {
    on_change(event, std::string{folder->second.path});
  }
}

// The lost events may have told of folders that came, and of folders that left.
void FolderWatch::on_overflow() {
  changes_.overflowed = true;
  displaced_ = {};
  pending_moves_.clear();
  for (auto& [number, folder] : folders_) {
    folder.is_in_doubt = !folder.path.empty();
  }
  watch_if_recursive("");
  std::erase_if(folders_, [](const auto& folder) { return folder.second.is_in_doubt; });
}

void FolderWatch::hold_if_moving(const Event& event) {
  for (auto& [cookie, move] : pending_moves_) {
    if (move.folders.contains(event.watch) && move.held.size() < most_waiting_events) {
      move.held.push_back(event);
      return;
    }
  }
}

void FolderWatch::on_change(const Event& event, const std::string& folder) {
  const std::string& name = event.name;
  const std::string path = join_path(folder, name);
  if ((event.mask & IN_MOVED_FROM) != 0) {
    on_moved_from(event, path);
  }
  if (is_temporary_name(name) || (hides_ && hides_(path, (event.mask & IN_ISDIR) != 0))) {
    return;
  }
  if ((event.mask & (IN_MODIFY | IN_ATTRIB)) != 0) {
    if (!is_nameless(folder, name)) {
      report(path, (event.mask & IN_MODIFY) != 0 ? WatchChange::write : WatchChange::chmod);
    }
    return;
  }
  const bool was_listed = listed_.erase(path) > 0;
  if ((event.mask & (IN_DELETE | IN_MOVED_FROM)) != 0) {
    report(path, (event.mask & IN_DELETE) != 0 ? WatchChange::remove : WatchChange::rename);
  } else if (!was_listed || (event.mask & IN_MOVED_TO) != 0) {
    on_created_or_moved_to(event, path);
  }
}

// A moved folder keeps its inotify watches for a moment, so that no event is missed if the folder
// stays in the tree.
void FolderWatch::on_moved_from(const Event& event, const std::string& path) {
  if (pending_moves_.size() == most_pending_moves) {
    pending_moves_.erase(pending_moves_.begin());  // cookies count up, so this is the oldest
  }
  PendingMove& move = pending_moves_[event.cookie];
  move = {.begun = Clock::now(), .name = event.name, .path = path};
  if ((event.mask & IN_ISDIR) != 0) {
    const bool is_exchange = displaced_.path == path && !displaced_.folders.empty();
    move.folders = is_exchange ? std::exchange(displaced_, {}).folders : take_folders_at(path);
  }
}

FolderWatch::Folders FolderWatch::take_folders_at(const std::string& path) {
  Folders taken;
  const std::string inside = path + '/';
  for (auto next = folders_.begin(); next != folders_.end();) {
    const auto folder = next++;
    if (folder->second.path == path || folder->second.path.starts_with(inside)) {
      taken.insert(folders_.extract(folder));
    }
  }
  return taken;
}

void FolderWatch::on_created_or_moved_to(const Event& event, const std::string& path) {
  const bool is_folder = (event.mask & IN_ISDIR) != 0;
  PendingMove from;
  if ((event.mask & IN_MOVED_TO) != 0) {
    if (auto move = pending_moves_.extract(event.cookie)) {
      from = std::move(move.mapped());
    }
    if (is_folder) {
      displaced_ = {path, take_folders_at(path)};
    }
  }
  if (!is_replacement_name(from.name)) {
    report(path, WatchChange::create);
  }
  if (is_temporary_name(from.name) && !is_folder) {
    report(path, WatchChange::write);
  }
  for (auto& [number, folder] : from.folders) {
    folder.path.replace(0, from.path.size(), path);
  }
  folders_.merge(from.folders);
  std::ranges::move(from.held, std::back_inserter(released_));
  if (is_folder) {
    watch_if_recursive(path);
  }
}

void FolderWatch::watch_if_recursive(const std::string& path) {
  if (recursive_) {
    const ActingAs acting{user_};
    if (Fd folder = open_folder(path)) {
      watch_tree(std::move(folder), path, nullptr);
    }
  }
}

// Each folder is watched before it is listed, so that no change falls between the two. The entries
// of a folder that had no inotify watch are reported as new, except during the `starting` call.
void FolderWatch::watch_tree(Fd top, const std::string& path, const Call* starting) {
  std::vector<bool> is_new_at_depth{add_watch(top.get(), path)};
  TreeWalker walker{std::move(top)};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    const std::string whole = join_path(path, entry->path);
    if (is_temporary_name(entry->name) || (hides_ && hides_(whole, entry->type == DT_DIR))) {
      continue;
    }
    if (starting == nullptr && is_new_at_depth[entry->depth]) {
      report(whole, WatchChange::create);
      if (entry->type == DT_REG) {
        report(whole, WatchChange::write);
      }
      if (listed_.size() < most_waiting_events) {
        listed_.insert(whole);
      }
    }
    if (const Fd folder =
            entry->type == DT_DIR ? open_directory(entry->parent->get(), entry->name) : Fd{}) {
      if (starting != nullptr) {
        starting->throw_if_cancelled();
      }
      is_new_at_depth.resize(entry->depth + 1);
      is_new_at_depth.push_back(add_watch(folder.get(), whole));
      walker.enter(*entry);
    }
  }
}

// Returns true if the folder was not watched before.
bool FolderWatch::add_watch(int folder, const std::string& path) {
  // TreeWalker limits the depth only from where it starts, and a tree can grow one level at a time.
  check_folder_depth(static_cast<std::size_t>(std::ranges::count(path, '/')) + 1, path);
  const SharedInotify::Handle shared = inotify_.add_watch(folder);
  // A listing can be ahead of the events, and so may have found a folder before its move is told.
  const bool was_displaced = displaced_.folders.erase(*shared) > 0;
  return folders_.insert_or_assign(*shared, Folder{shared, path}).second && !was_displaced;
}

// Returns a closed Fd if the folder is gone, is a link, or is not readable by the user.
Fd FolderWatch::open_folder(const std::string& path) const {
  Fd folder = open_directory(top_.get(), ".");
  for (const std::filesystem::path& name : std::filesystem::path{path}) {
    folder = open_directory(folder.get(), name);
  }
  return folder;
}

// The kernel calls a file that has no name after its inode: "#1234".
bool FolderWatch::is_nameless(const std::string& folder, const std::string& name) const {
  if (!name.starts_with('#') || name.find_first_not_of("0123456789", 1) != std::string::npos) {
    return false;
  }
  const ActingAs acting{user_};
  return !stat_at(open_folder(folder).get(), name);
}

void FolderWatch::report(const std::string& path, WatchChange change) {
  std::vector<WatchEvent>& events = changes_.events;
  if (!events.empty() && events.back().change == change && events.back().name == path) {
    return;
  }
  if (events.size() < most_waiting_events) {
    events.push_back({path, change});
  } else {
    changes_.overflowed = true;
  }
}

}  // namespace envhost::guest
