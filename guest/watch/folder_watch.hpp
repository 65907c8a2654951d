// One watch of start_watch: turns inotify's events on a folder, or on a whole tree, into changes.
//
// inotify is not recursive, so every folder gets its own inotify watch. A new folder may fill
// before its watch is added, so it is also listed, and its entries are reported from that listing.
// The two halves of a rename are paired by their cookie. That keeps a moved folder watched, and
// lets the rename of a StagedFile show as a write, with its temporary name hidden.
#pragma once

#include <sys/inotify.h>
#include <sys/ioctl.h>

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

  struct Event {
    int watch;
    std::uint32_t mask;
    std::uint32_t cookie = 0;
    std::string name{};  // empty if the event is about the watched folder itself
  };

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

  // Reads only the events that are queued now, since a build can add more as fast as they are read.
  void read(const std::function<void(const Event&)>& take) const {
    int waiting = 0;
    ::ioctl(fd(), FIONREAD, &waiting);
    alignas(inotify_event) std::array<char, 65536> buffer;
    for (ssize_t left = waiting, size = 1; left > 0 && size > 0; left -= size) {
      size = ::read(fd(), buffer.data(), buffer.size());
      for (ssize_t at = 0; at < size;) {
        const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
        at += static_cast<ssize_t>(sizeof *event + event->len);
        take({event->wd, event->mask, event->cookie, event->len > 0 ? event->name : ""});
      }
    }
  }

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
  using Event = SharedInotify::Event;

  // The calling thread must be acting as `user`.
  FolderWatch(SharedInotify& inotify, WatchedFolder top, bool recursive, User user,
              const Call& call);

  // Takes any event of the shared instance. The calling thread must act as the guest's own user.
  void on_event(const Event& event);
  // Call this when the event queue is empty. It drops the state that was kept for events to come.
  // A move that began before `overdue` and still lacks its second half has led out of the tree.
  void on_queue_empty(Clock::time_point overdue);
  [[nodiscard]] bool awaits_moves() const { return !pending_moves_.empty(); }

  [[nodiscard]] bool has_changes() const { return !changes_.events.empty() || changes_.overflowed; }
  WatchEvents::Result take_changes() { return std::exchange(changes_, {}); }

 private:
  struct Folder {
    SharedInotify::Handle handle;
    std::string path;
    bool is_in_doubt = false;  // after an overflow, until the folder is found again
  };
  using Folders = std::map<int, Folder>;

  // The first half of a move. The kernel may queue other events before the second, or none yet.
  struct PendingMove {
    Clock::time_point begun;
    std::string name;
    std::string path;
    Folders folders;
    std::vector<Event> held;  // what has happened in those folders since
  };

  // The folders whose place a move has taken. An exchange is told as that move, and then as a move
  // of these from the same place.
  struct Displaced {
    std::string path;
    Folders folders;
  };

  void dispatch(const Event& event);
  void on_overflow();
  void hold_if_moving(const Event& event);
  void on_change(const Event& event, const std::string& folder);
  void on_moved_from(const Event& event, const std::string& path);
  void on_created_or_moved_to(const Event& event, const std::string& path);
  Folders take_folders_at(const std::string& path);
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
  std::map<std::uint32_t, PendingMove> pending_moves_;  // by cookie
  std::vector<Event> released_;                         // held for a move that has just ended
  Displaced displaced_;
  std::set<std::string> listed_;  // reported from a listing; their events may still come
  WatchEvents::Result changes_;
};

}  // namespace envhost::guest
