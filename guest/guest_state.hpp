// The state that lasts as long as the guest process, and that all of its streams share.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "guest/files/read_sets.hpp"
#include "guest/network/gateway.hpp"
#include "guest/process/background_process.hpp"
#include "guest/process/job.hpp"
#include "guest/process/keeper.hpp"
#include "guest/process/lasting_shell.hpp"
#include "guest/watch/watch_table.hpp"

namespace envhost::guest {

// Carries the guest's events to every stream, and keeps them while there is no stream.
class EventHub {
 public:
  using Listener = std::function<void(const std::string& event)>;

  void publish(std::string_view type, std::string_view fields) {
    constexpr std::size_t most_kept = 1024;
    std::string event = std::string{type} + '\0' + std::string{fields};
    const std::lock_guard lock{mutex_};
    for (const auto& [owner, listener] : listeners_) {
      listener(event);
    }
    if (listeners_.empty()) {
      backlog_.push_back(std::move(event));
      if (backlog_.size() > most_kept) {
        backlog_.pop_front();
      }
    }
  }

  void subscribe(const void* owner, Listener listener) {
    const std::lock_guard lock{mutex_};
    for (; !backlog_.empty(); backlog_.pop_front()) {
      listener(backlog_.front());
    }
    listeners_[owner] = std::move(listener);
  }

  void unsubscribe(const void* owner) {
    const std::lock_guard lock{mutex_};
    listeners_.erase(owner);
  }

 private:
  std::mutex mutex_;
  std::map<const void*, Listener> listeners_;
  std::deque<std::string> backlog_;
};

struct GuestState {
  EventHub events;
  KeeperPool keepers;
  RunningCommands commands;
  ShellTable shells;
  ProcessTable processes;
  WatchTable watches;
  ReadSets read_sets;
  Gateway gateway;

  // A lasting shell is a job too, but an idle shell does not count as a running command.
  [[nodiscard]] bool has_running_commands() const {
    return Job::count() > LastingShell::count() + BackgroundProcess::attended_count;
  }
};

}  // namespace envhost::guest
