// One watch: turns inotify's events on a folder, and perhaps those beneath it, into changes.
#pragma once

#include <sys/inotify.h>

#include <envhost/call.hpp>
#include <envhost/operations/watches.hpp>
#include <functional>
#include <map>
#include <set>

#include "guest/accounts.hpp"
#include "guest/watch/shared_inotify.hpp"

namespace envhost::guest {

struct WatchedFolder {
  Fd fd;
  // Whether a path from that folder is left out. Empty if none is.
  std::function<bool(const std::string& path, bool is_folder)> hides;
};

class FolderWatch {
 public:
  // The thread must be acting as that user.
  FolderWatch(SharedInotify& inotify, WatchedFolder top, bool recursive, User user,
              const Call& call);

  // Takes any event of the instance, on a thread that acts as the guest's own user.
  void note(const inotify_event& event);
  // Every event so far has been noted.
  void settle();

  [[nodiscard]] bool has_news() const { return !news_.events.empty() || news_.overflowed; }
  WatchEvents::Result take_news() { return std::exchange(news_, {}); }

 private:
  struct Folder {
    SharedInotify::Mark mark;
    std::string path;
  };
  using Folders = std::map<int, Folder>;

  // The first half of a move.
  struct Departure {
    std::uint32_t cookie = 0;
    std::string name;
    std::string path;
    Folders folders;
  };

  void note_change(const inotify_event& event, const std::string& folder);
  void depart(const inotify_event& event, const std::string& path);
  void arrive(const inotify_event& event, const std::string& path);
  void follow(const std::string& path);
  void mark_tree(Fd top, const std::string& path, const Call* starting);
  bool mark(int folder, const std::string& path);
  [[nodiscard]] Fd open_folder(const std::string& path) const;
  [[nodiscard]] bool is_nameless(const std::string& folder, const std::string& name) const;
  void report(const std::string& path, WatchChange change);

  SharedInotify& inotify_;
  Fd top_;
  decltype(WatchedFolder::hides) hides_;
  bool recursive_;
  User user_;
  Folders folders_;
  Departure departure_;
  std::set<std::string> listed_;  // reported from a listing, while their own event may be to come
  WatchEvents::Result news_;
};

}  // namespace envhost::guest
