// Turns inotify's events into marks on the tracked tree. Nothing runs between scans: the kernel
// queues the events.
#pragma once

#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <mutex>
#include <set>
#include <unordered_map>

namespace envhost::guest {

struct TrackedFolder;

class Watcher {
 public:
  // With no inotify instance, wanted or to spare, every scan is a full one.
  explicit Watcher(bool wanted);

  // Call before listing the folder. From any thread, like the next two.
  void watch(TrackedFolder& folder, int fd, const struct stat& status);
  // Has every event in the open folder mark one entry of `owner`. False if it gets no watch.
  bool watch_inside(TrackedFolder& owner, const std::string& entry, int fd);
  void forget(TrackedFolder& folder);

  // Marks what events name, and every folder that has no watch. False if the whole tree has to be
  // scanned instead.
  bool collect();

 private:
  struct Watched {
    TrackedFolder* folder = nullptr;
    std::string entry{};  // only for a watch inside an excluded folder
  };

  int add_watch(int fd);
  void release(TrackedFolder& folder);
  void take_over(int watch, Watched watched);
  void take_event(int watch, std::uint32_t mask, const char* name);

  Fd inotify_;
  std::mutex mutex_;
  std::size_t most_watches_;
  std::unordered_map<int, Watched> watched_;
  std::set<TrackedFolder*> unwatched_;
};

}  // namespace envhost::guest
