#include "guest/snapshot/watcher.hpp"

#include <sys/inotify.h>

#include "guest/files/staged_file.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/tracked_tree.hpp"

namespace envhost::guest {
namespace {

// A user has only so many instances, often 128, and the commands' own watchers need some.
constexpr std::size_t instances_left_over = 16;

Fd new_instance() { return Fd{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)}; }

// The kernel tells how many are left only by giving them out.
Fd instance_if_plenty() {
  std::array<Fd, instances_left_over> others;
  for (Fd& other : others) {
    other = new_instance();
    if (!other) {
      return {};
    }
  }
  return new_instance();
}

// Half of the user's watches, by the lower of the system's and the user namespace's limits.
std::size_t share_of_watches() {
  std::size_t limit = ~std::size_t{0};
  for (const char* path :
       {"/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"}) {
    if (const Fd file{::open(path, O_RDONLY | O_CLOEXEC)}) {
      limit = std::min<std::size_t>(limit,
                                    std::strtoull(read_all(file.get(), 32).c_str(), nullptr, 10));
    }
  }
  return limit / 2;
}

// Programs make and delete such files all the time, and never as links to other files.
bool is_scratch_name(std::string_view name) {
  return name.ends_with(".lock") || name.ends_with("-journal") || name.ends_with("-wal") ||
         name.ends_with("-shm") || name.starts_with("tmp_obj_") || is_temporary_name(name);
}

// Follows new files through their renames. One that has gone again may have been a hard link,
// through which another file was changed.
class NewNames {
 public:
  void take(const inotify_event& event) {
    if (event.mask == IN_CREATE && !is_scratch_name(event.name)) {
      present_.emplace(event.wd, event.name);
    } else if (event.mask == IN_MOVED_FROM && present_.erase({event.wd, event.name}) > 0) {
      moving_.insert(event.cookie);
    } else if (event.mask == IN_DELETE || event.mask == IN_MOVED_TO) {
      // A file that is renamed over gets no event of its own.
      has_lost_one_ = present_.erase({event.wd, event.name}) > 0 || has_lost_one_;
      if (event.mask == IN_MOVED_TO && moving_.erase(event.cookie) > 0) {
        present_.emplace(event.wd, event.name);
      }
    }
  }

  // A move with no second half has led to a folder that has no watch.
  [[nodiscard]] bool has_lost_one() const { return has_lost_one_ || !moving_.empty(); }

 private:
  std::set<std::pair<int, std::string>> present_;
  std::set<std::uint32_t> moving_;  // by cookie
  bool has_lost_one_ = false;
};

}  // namespace

Watcher::Watcher(bool wanted)
    : inotify_{wanted ? instance_if_plenty() : Fd{}},
      most_watches_{inotify_ ? share_of_watches() : 0} {}

int Watcher::add_watch(int fd) {
  constexpr std::uint32_t events = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE |
                                   IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR;
  if (watched_.size() >= most_watches_ || !is_local(fd)) {
    return -1;
  }
  const int watch = ::inotify_add_watch(inotify_.get(), path_of_fd(fd).c_str(), events);
  if (watch < 0 && errno == ENOSPC) {
    // Others hold the rest, so give half of these back for the commands' own watchers.
    most_watches_ = watched_.size() / 2;
    for (auto next = watched_.begin(); next != watched_.end() && watched_.size() > most_watches_;) {
      if (const Watched& watched = (next++)->second; watched.entry.empty()) {
        TrackedFolder* folder = watched.folder;
        release(*folder);
        unwatched_.insert(folder);
      }
    }
  }
  return watch;
}

// A folder that was moved keeps its watch, which now belongs to the new place.
void Watcher::take_over(int watch, Watched watched) {
  const Watched former = std::exchange(watched_[watch], std::move(watched));
  if (former.folder != nullptr && former.entry.empty()) {
    former.folder->watch = -1;
    unwatched_.insert(former.folder);
  }
}

void Watcher::watch(TrackedFolder& folder, int fd, const struct stat& status) {
  const std::pair identity{status.st_dev, status.st_ino};
  const std::lock_guard lock{mutex_};
  if (!inotify_ || (folder.watch >= 0 && folder.watched == identity)) {
    return;
  }
  release(folder);
  const int watch = add_watch(fd);
  if (watch < 0) {
    unwatched_.insert(&folder);
    return;
  }
  take_over(watch, {&folder});
  folder.watch = watch;
  folder.watched = identity;
}

bool Watcher::watch_inside(TrackedFolder& owner, const std::string& entry, int fd) {
  const std::lock_guard lock{mutex_};
  const int watch = add_watch(fd);
  if (watch >= 0) {
    if (const auto known = watched_.find(watch);
        known == watched_.end() || known->second.folder != &owner) {
      owner.inner_watches.push_back(watch);
    }
    take_over(watch, {&owner, entry});
  }
  return watch >= 0;
}

void Watcher::forget(TrackedFolder& folder) {
  const std::lock_guard lock{mutex_};
  release(folder);
  for (const int watch : folder.inner_watches) {
    if (const auto found = watched_.find(watch);
        found != watched_.end() && found->second.folder == &folder) {
      watched_.erase(found);
      ::inotify_rm_watch(inotify_.get(), watch);
    }
  }
}

void Watcher::release(TrackedFolder& folder) {
  unwatched_.erase(&folder);
  if (const int watch = std::exchange(folder.watch, -1); watch >= 0) {
    watched_.erase(watch);
    ::inotify_rm_watch(inotify_.get(), watch);
  }
}

bool Watcher::collect() {
  if (!inotify_) {
    return false;
  }
  const std::lock_guard lock{mutex_};
  bool overflowed = false;
  NewNames new_names;
  alignas(inotify_event) std::array<char, 65536> buffer;
  // Bounded, since a running build can add events as fast as they are read.
  for (ssize_t size = 0, rounds = 0;
       !overflowed && (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
      at += static_cast<ssize_t>(sizeof *event + event->len);
      overflowed = overflowed || (event->mask & IN_Q_OVERFLOW) != 0;
      new_names.take(*event);
      take_event(event->wd, event->mask, event->len > 0 ? event->name : nullptr);
    }
    overflowed = overflowed || ++rounds > 256;
  }
  if (overflowed) {
    // The end of a watch may be among what was lost.
    for (const auto& [watch, watched] : watched_) {
      watched.folder->watched = {};
    }
  }
  for (TrackedFolder* folder : unwatched_) {
    folder->mark_all();
  }
  return !overflowed && !new_names.has_lost_one();
}

void Watcher::take_event(int watch, std::uint32_t mask, const char* name) {
  const auto found = watched_.find(watch);
  if (found == watched_.end()) {
    return;
  }
  TrackedFolder& folder = *found->second.folder;
  if (const std::string& entry = found->second.entry; !entry.empty()) {
    folder.mark(entry, Dirty::check);
  } else if ((mask & IN_IGNORED) != 0) {
    folder.watch = -1;
    unwatched_.insert(&folder);
  } else if (name != nullptr) {
    folder.mark(name, Dirty::changed);
  }
  if ((mask & IN_IGNORED) != 0) {
    watched_.erase(found);
  }
}

}  // namespace envhost::guest
