#include "guest/snapshot/watcher.hpp"

#include <sys/inotify.h>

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

}  // namespace

Watcher::Watcher(bool wanted) : inotify_{wanted ? instance_if_plenty() : Fd{}} {}

void Watcher::watch(TrackedFolder& folder, int fd, const struct stat& status) {
  constexpr std::uint32_t events = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE |
                                   IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR;
  const std::pair identity{status.st_dev, status.st_ino};
  const std::lock_guard lock{mutex_};
  if (!inotify_ || (folder.watch >= 0 && folder.watched == identity)) {
    return;
  }
  release(folder);
  const std::string path = path_of_fd(fd);
  const int watch = is_local(fd) ? ::inotify_add_watch(inotify_.get(), path.c_str(), events) : -1;
  if (watch < 0) {
    unwatched_.insert(&folder);
    return;
  }
  // A folder that was moved keeps its watch, which now belongs to the new place.
  if (TrackedFolder* former = std::exchange(watched_[watch], &folder)) {
    former->watch = -1;
    unwatched_.insert(former);
  }
  folder.watch = watch;
  folder.watched = identity;
}

void Watcher::forget(TrackedFolder& folder) {
  const std::lock_guard lock{mutex_};
  release(folder);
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
  // A name that came and went may have been a hard link, through which another file was changed.
  std::set<std::pair<int, std::string>> made;
  bool came_and_went = false;
  alignas(inotify_event) std::array<char, 65536> buffer;
  // Bounded, since a running build can add events as fast as they are read.
  for (ssize_t size = 0, rounds = 0;
       !overflowed && (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
      at += static_cast<ssize_t>(sizeof *event + event->len);
      overflowed = overflowed || (event->mask & IN_Q_OVERFLOW) != 0;
      if (event->mask == IN_CREATE) {
        made.emplace(event->wd, event->name);
      }
      came_and_went =
          came_and_went || (event->mask == IN_DELETE && made.contains({event->wd, event->name}));
      take_event(event->wd, event->mask, event->len > 0 ? event->name : nullptr);
    }
    overflowed = overflowed || ++rounds > 256;
  }
  if (overflowed) {
    // The end of a watch may be among what was lost.
    for (const auto& [watch, folder] : watched_) {
      folder->watched = {};
    }
  }
  for (TrackedFolder* folder : unwatched_) {
    folder->doubt_all();
  }
  return !overflowed && !came_and_went;
}

void Watcher::take_event(int watch, std::uint32_t mask, const char* name) {
  const auto found = watched_.find(watch);
  if (found == watched_.end()) {
    return;
  }
  TrackedFolder& folder = *found->second;
  if ((mask & IN_IGNORED) != 0) {
    watched_.erase(found);
    folder.watch = -1;
    unwatched_.insert(&folder);
  } else if (name != nullptr) {
    folder.doubt(name, Doubt::changed);
  }
}

}  // namespace envhost::guest
