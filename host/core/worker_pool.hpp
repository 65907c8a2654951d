// Runs an io_context on as many threads as its handlers block, and one more.
#pragma once

#include <envhost/fd.hpp>
#include <memory>

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace envhost::host {

class WorkerPool {
 public:
  // The right to block one of the pool's threads, for as long as a copy of it lives.
  using Lease = std::shared_ptr<void>;

  WorkerPool();
  ~WorkerPool();

  [[nodiscard]] boost::asio::io_context& context();

  // Take one before a handler blocks, or before posting one that will. Throws busy if the system
  // gives no more threads.
  [[nodiscard]] Lease lease();

  // False if the deadline came while leases were still held.
  bool wait_until_idle(Clock::time_point deadline);

  // Waits for the handlers that run now; no other will.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::host
