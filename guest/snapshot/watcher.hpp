// Turns inotify's events into doubts. Nothing runs between looks: the kernel queues the events.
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
  // With no inotify instance, wanted or to spare, every look is a scan.
  explicit Watcher(bool wanted);

  // Call before listing the folder. From any thread, like forget.
  void watch(TrackedFolder& folder, int fd, const struct stat& status);
  void forget(TrackedFolder& folder);

  // Doubts what events name, and every folder that has no watch. False if the whole tree has to be
  // scanned instead.
  bool collect();

 private:
  void release(TrackedFolder& folder);
  void take_event(int watch, std::uint32_t mask, const char* name);

  Fd inotify_;
  std::mutex mutex_;
  std::unordered_map<int, TrackedFolder*> watched_;
  std::set<TrackedFolder*> unwatched_;
};

}  // namespace envhost::guest
