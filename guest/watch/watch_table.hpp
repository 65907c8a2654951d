// The watches of a guest. One thread, started with the first watch, collects the events of all.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "guest/watch/folder_watch.hpp"

namespace envhost::guest {

class WatchTable {
 public:
  // Returns the new watch's id. The calling thread must be acting as `user`.
  std::string start(WatchedFolder folder, bool recursive, const User& user, const Call& call);
  WatchEvents::Result take_events(const std::string& id, Deadline deadline, const Call& call);
  void stop(const std::string& id);

 private:
  struct Entry {
    std::unique_ptr<FolderWatch> watch;
    Clock::time_point last_asked;
  };

  struct Waiter {
    std::string id;
    Flag woken;
  };

  Entry& find(const std::string& id);
  void make_room();
  void catch_up(std::unique_lock<std::mutex>& lock);
  void collect(const std::stop_token& stop, const Flag& stopped);
  void pass_on_events();
  void wake_waiters() const;

  std::mutex mutex_;
  std::unique_ptr<SharedInotify> inotify_;
  std::map<std::string, Entry> entries_;
  std::list<Waiter> waiters_;
  std::uint64_t rounds_ = 0;
  std::condition_variable round_done_;
  std::jthread collector_;
};

}  // namespace envhost::guest
