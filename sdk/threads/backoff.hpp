// The pauses between tries of something that keeps failing. Each is about twice the one before, and
// partly random, so that many clients who failed together do not come back together.
#pragma once

#include <envhost/fd.hpp>
#include <random>

namespace envhost {

class Backoff {
 public:
  struct Pauses {
    std::int64_t first_ms = 50;
    std::int64_t longest_ms = 5000;
  };

  explicit Backoff(std::int64_t within_ms) : Backoff{after_ms(within_ms), Pauses{}} {}
  Backoff(Deadline end, Pauses pauses) : end_{end}, pauses_{pauses}, pause_ms_{pauses.first_ms} {}

  // Waits for the next pause, or for `asked_ms` if that is longer. Returns false at once if the
  // wait would pass the time limit. Throws on cancellation.
  bool wait(int cancel_fd, std::optional<std::int64_t> asked_ms = {}) {
    const auto jitter = static_cast<std::int64_t>(std::random_device{}()) % pause_ms_;
    const Deadline until = after_ms(std::max(asked_ms.value_or(0), pause_ms_ + jitter));
    pause_ms_ = std::min(2 * pause_ms_, pauses_.longest_ms);
    if (end_ && until > end_) {
      return false;
    }
    if (wait_for(cancel_fd, POLLIN, until)) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    return true;
  }

 private:
  Deadline end_;
  Pauses pauses_;
  std::int64_t pause_ms_;
};

}  // namespace envhost
