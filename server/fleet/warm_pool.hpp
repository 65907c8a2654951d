// Keeps started, unused environments of one pipeline, and replaces those that leave.
#pragma once

#include <deque>
#include <thread>

#include "server/fleet/served_environment.hpp"

namespace envhost::host::service {

// Safe from many threads.
class WarmPool {
 public:
  // What all of a server's pools share. It outlives them.
  struct Supply {
    // Starts a spare environment, or throws and leaves nothing.
    std::function<Served(const Offer&, int cancel_fd)> make;
    std::function<void(const Served&)> discard;
    // How many the created environments leave room for.
    std::function<std::int64_t()> room;
    std::mutex mutex{};     // guards the pools too
    std::int64_t held = 0;  // starting or waiting, in any pool
    std::condition_variable changed{};

    // Call when the room has changed, or a waiting environment was lost.
    void note_change() {
      const std::scoped_lock lock{mutex};
      changed.notify_all();
    }
  };

  WarmPool(const Offer& offer, Supply& supply);
  WarmPool(const WarmPool&) = delete;
  WarmPool& operator=(const WarmPool&) = delete;
  // Destroys those that wait.
  ~WarmPool() { close(); }

  // Up to `count`, each of which has just answered. It waits for none to start.
  std::vector<Served> take(std::int64_t count);
  [[nodiscard]] Metrics::Pool figures() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void close();
  void work();
  Served pick_unwanted();
  [[nodiscard]] bool may_start() const;
  void start_one(Lock& lock);
  void note_failure(const Error& error);
  Served pop();

  const Offer& offer_;
  Supply& supply_;
  std::deque<Served> waiting_;  // oldest first
  std::vector<Served> rejected_;
  Metrics::Pool figures_;
  bool is_proven_ = false;            // the latest start worked
  std::chrono::seconds back_off_{0};  // zero unless it failed
  Clock::time_point next_start_;
  Flag closing_;
  std::vector<std::jthread> workers_;
};

}  // namespace envhost::host::service
