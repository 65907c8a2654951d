// One watch of start_watch: turns inotify's events on a folder, or on a whole tree, into changes.
//
// inotify is not recursive, so every folder gets its own inotify watch. A new folder may fill
// before its watch is added, so it is also listed, and its entries are reported from that listing.
// The two halves of a rename are paired by their cookie. That keeps a moved folder watched, and
// lets the rename of a StagedFile show as a write, with its temporary name hidden.
#pragma once

#include <sys/inotify.h>

#include <envhost/call.hpp>
#include <envhost/fd.hpp>
#include <envhost/operations/watches.hpp>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "guest/accounts.hpp"

namespace envhost::guest {

// One inotify instance for all watches, since the kernel limits the instances per user.
class SharedInotify {
 public:
  // A shared watch descriptor. The folder stays watched while any copy of the handle lives.
  using Handle = std::shared_ptr<const int>;

  SharedInotify() : fd_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)} {
    if (!fd_ && errno == EMFILE) {
      throw Error{Code::busy,
                  "cannot watch: no inotify instance is left; raise fs.inotify.max_user_instances"};
    }
    if (!fd_) {
      throw system_failure("cannot watch");
    }
  }

  [[nodiscard]] int fd() const { return fd_.get(); }

  Handle add_watch(int folder) {
    constexpr std::uint32_t events =
        IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR;
    const std::string path = path_of_fd(folder);
    const int number = ::inotify_add_watch(fd(), path.c_str(), events);
    if (number < 0 && errno == ENOSPC) {
      throw Error{
          Code::too_large,
          "cannot watch so many folders; watch fewer, or raise fs.inotify.max_user_watches"};
    }
    if (number < 0) {
      throw system_failure("cannot watch a folder");
    }
    const auto place = handles_.try_emplace(number).first;
    Handle shared = place->second.lock();
    if (!shared) {
      shared = Handle{&place->first, [this, number](const int*) {
                        ::inotify_rm_watch(fd(), number);
                        handles_.erase(number);
                      }};
      place->second = shared;
    }
    return shared;
  }

 private:
  Fd fd_;
  std::map<int, std::weak_ptr<const int>> handles_;
};

struct WatchedFolder {
  Fd fd;
  // Whether a path, relative to the folder, is left out. Empty if no path is.
  std::function<bool(const std::string& path, bool is_folder)> hides;
};

class FolderWatch {
 public:
  // The calling thread must be acting as `user`.
  FolderWatch(SharedInotify& inotify, WatchedFolder top, bool recursive, User user,
              const Call& call);

  // Takes any event of the shared instance. The calling thread must act as the guest's own user.
  void on_event(const inotify_event& event);
  // Call this when the event queue is empty. It drops the state that was kept for events to come.
  void on_queue_empty();

  [[nodiscard]] bool has_changes() const { return !changes_.events.empty() || changes_.overflowed; }
  WatchEvents::Result take_changes() { return std::exchange(changes_, {}); }

 private:
  struct Folder {
    SharedInotify::Handle handle;
    std::string path;
  };
  using Folders = std::map<int, Folder>;

  // The first half of a move.
  struct PendingMove {
    std::uint32_t cookie = 0;
    std::string name;
    std::string path;
    Folders folders;
  };

  void on_change(const inotify_event& event, const std::string& folder);
  void on_moved_from(const inotify_event& event, const std::string& path);
  void on_created_or_moved_to(const inotify_event& event, const std::string& path);
  void watch_if_recursive(const std::string& path);
  void watch_tree(Fd top, const std::string& path, const Call* starting);
  bool add_watch(int folder, const std::string& path);
  [[nodiscard]] Fd open_folder(const std::string& path) const;
  [[nodiscard]] bool is_nameless(const std::string& folder, const std::string& name) const;
  void report(const std::string& path, WatchChange change);

  SharedInotify& inotify_;
  Fd top_;
  decltype(WatchedFolder::hides) hides_;
  bool recursive_;
  User user_;
  Folders folders_;
  PendingMove pending_move_;
  std::set<std::string> listed_;  // reported from a listing; their events may still come
  WatchEvents::Result changes_;
};

}  // namespace envhost::guest
