// A process in a container, over one WebSocket.
#pragma once

#include <envhost/fd.hpp>
#include <optional>
#include <string>

namespace envhost::kubernetes {

struct ExecTarget {
  std::string pod;
  std::string container;
};

// No method blocks. A single thread polls, and calls advance().
class Exec {
 public:
  struct Outcome {
    std::optional<int> exit_code;  // empty if the stream ended without one
    std::string message;           // why there is no exit code
  };

  virtual ~Exec() = default;

  // What to poll for, and by when to call advance() in any case, for pings.
  [[nodiscard]] virtual pollfd poll_request() const = 0;
  [[nodiscard]] virtual Clock::time_point next_due() const = 0;

  // Sends queued input, and appends the output that has arrived. After about 1 MiB it returns
  // early, with next_due() set to now. A broken or silent connection sets outcome(), and never
  // throws.
  virtual void advance(std::string& out, std::string& err) = 0;
  // Set once all output has been taken.
  [[nodiscard]] virtual const std::optional<Outcome>& outcome() const = 0;

  // Queues input of any size, for the next advance().
  virtual void send(std::string_view bytes) = 0;
  [[nodiscard]] virtual std::size_t queued_bytes() const = 0;
  // Closes stdin. Does nothing under protocol v4, which has no message for that.
  virtual void end_input() = 0;
};

}  // namespace envhost::kubernetes
