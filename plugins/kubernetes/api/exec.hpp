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

// For one thread, which polls. Nothing here waits.
class Exec {
 public:
  struct Ending {
    std::optional<int> exit_code;  // empty if the stream ended without one
    std::string message;           // why there is none
  };

  virtual ~Exec() = default;

  // What to poll for, and by when to call advance() in any case, for pings.
  [[nodiscard]] virtual pollfd wish() const = 0;
  [[nodiscard]] virtual Clock::time_point next_due() const = 0;

  // Sends what is queued, and appends what has come. It takes about 1 MiB at most, and next_due()
  // is then now. A broken or silent connection is an ending, and no exception.
  virtual void advance(std::string& out, std::string& err) = 0;
  // Set once all output has been taken.
  [[nodiscard]] virtual const std::optional<Ending>& ending() const = 0;

  // Queues input of any size, for the next advance().
  virtual void send(std::string_view bytes) = 0;
  [[nodiscard]] virtual std::size_t queued_bytes() const = 0;
  // Does nothing under v4, which cannot say it.
  virtual void end_input() = 0;
};

}  // namespace envhost::kubernetes
