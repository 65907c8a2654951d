// Keeps trying to get a lost stream back while no call asks for one, before the guest at its far
// end gives its host up for dead.
#pragma once

#include <envhost/fd.hpp>
#include <functional>
#include <mutex>
#include <thread>

namespace envhost::link {

class Reconnector {
 public:
  // `attempt` gets a cancellation descriptor, and returns true when there is no more to do.
  explicit Reconnector(std::function<bool(int)> attempt) : attempt_{std::move(attempt)} {}
  ~Reconnector() { stop(); }

  void start() {
    const std::lock_guard lock{mutex_};
    if (!stopped_ && !flags_) {
      flags_.emplace();
      thread_ = std::thread{[this] { run(*flags_); }};
    }
    if (flags_) {
      flags_->wanted.raise();
    }
  }

  // For good.
  void stop() {
    std::unique_lock lock{mutex_};
    stopped_ = true;
    lock.unlock();
    if (thread_.joinable()) {
      flags_->stop.raise();
      thread_.join();
    }
  }

 private:
  struct Flags {
    Flags() {}  // NOLINT(*-use-equals-default): optional cannot see a nested class's implicit one
    Flag wanted;
    Flag stop;
  };

  void run(const Flags& flags) const {
    constexpr std::int64_t first_pause_ms = 50;
    constexpr std::int64_t longest_pause_ms = 5000;
    for (;;) {
      std::array fds{pollfd{flags.wanted.fd(), POLLIN, 0}, pollfd{flags.stop.fd(), POLLIN, 0}};
      poll_until(fds, {});
      flags.wanted.lower();
      for (std::int64_t pause = first_pause_ms;; pause = std::min(2 * pause, longest_pause_ms)) {
        if (wait_for(flags.stop.fd(), POLLIN, after_ms(pause))) {
          return;
        }
        if (attempt_(flags.stop.fd())) {
          break;
        }
      }
    }
  }

  std::function<bool(int)> attempt_;
  std::mutex mutex_;
  bool stopped_ = false;
  std::optional<Flags> flags_;
  std::thread thread_;
};

}  // namespace envhost::link
