// A time limit that stands still while the machine is paused. A deadline would have passed by the
// time that it resumes, before the host has had a chance to come back.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::guest {

class PausableTimeout {
 public:
  explicit PausableTimeout(std::int64_t seconds) : whole_{std::chrono::seconds{seconds}} {}

  void renew() { left_ = whole_; }

  // False once the time is used up.
  bool poll(std::span<pollfd> fds) {
    // A pause costs at most one step.
    const Clock::duration step = whole_ / 10;
    while (left_ > Clock::duration::zero()) {
      const Clock::time_point start = Clock::now();
      const bool ready = poll_until(fds, start + step);
      left_ -= std::min(Clock::now() - start, step);
      if (ready) {
        return true;
      }
    }
    return false;
  }

 private:
  Clock::duration whole_;
  Clock::duration left_ = whole_;
};

}  // namespace envhost::guest
