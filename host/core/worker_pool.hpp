// A thread pool for an io_context whose handlers may block.
//
// Calls block, and a pool of fixed size could be left with no thread to read the message that
// cancels them. So a handler takes a lease before it blocks, and the pool keeps at least one thread
// more than there are leases. A timer retires the threads that the last period did not need.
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

  // Take a lease before a handler blocks, or before posting a handler that will. Throws busy if the
  // system gives no more threads.
  [[nodiscard]] Lease lease();

  // False if the deadline came while leases were still held.
  bool wait_until_idle(Clock::time_point deadline);

  // Waits for the running handlers. Queued handlers never run.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::host
