// Keeps started, unused environments of one pipeline, since a cold start can take seconds. A few
// workers refill the pool, one at a time until a start has worked, and back off after a failure.
// Spares count against max_environments, and are discarded when clients need their room.
#pragma once

#include <deque>
#include <thread>

#include "server/fleet/served_environment.hpp"

namespace envhost::server {

// Throws unavailable if the backend reports that it failed to start.
void start_backend(Environment& environment, int cancel_fd);

// Does the slow work that would fall to the first call, such as the first checkpoint.
void warm_up(const Served& served, int cancel_fd);

// Safe from many threads.
class WarmPool {
 public:
  // What all of a server's pools share. It outlives them.
  struct Provider {
    // Starts a spare environment, or throws and leaves nothing.
    std::function<Served(const CatalogueEntry&, int cancel_fd)> make;
    std::function<void(const Served&)> discard;
    // Returns how many spares the created environments leave room for.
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

  WarmPool(const CatalogueEntry& entry, Provider& provider);
  WarmPool(const WarmPool&) = delete;
  WarmPool& operator=(const WarmPool&) = delete;
  // Destroys the waiting environments.
  ~WarmPool() { close(); }

  // Returns up to `count` environments that have just answered a ping. Waits for none to start.
  std::vector<Served> take(std::int64_t count);
  [[nodiscard]] Metrics::Pool stats() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void close();
  void work();
  Served pick_unwanted();
  [[nodiscard]] bool may_start() const;
  void start_one(Lock& lock);
  void note_failure(const Error& error);
  Served pop();

  const CatalogueEntry& entry_;
  Provider& provider_;
  std::deque<Served> waiting_;  // oldest first
  std::vector<Served> rejected_;
  Metrics::Pool stats_;
  bool last_start_worked_ = false;    // the latest start worked
  std::chrono::seconds back_off_{0};  // zero unless the latest start failed
  Clock::time_point next_start_;
  Flag closing_;
  std::vector<std::jthread> workers_;
};

}  // namespace envhost::server
