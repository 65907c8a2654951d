// Lengthens a sandbox's life for as long as this object lives.
#pragma once

#include <thread>

#include "cloud/control_plane.hpp"

namespace envhost::e2b {

class KeepAlive {
 public:
  enum class First : std::uint8_t { now, later };

  KeepAlive(ControlPlane& cloud, const Setup& setup, const std::string& id, std::int64_t timeout,
            First first)
      : thread_{[=, this, &cloud, &setup] { run(cloud, setup, id, timeout, first); }} {}
  ~KeepAlive() { stop_.raise(); }

 private:
  void run(ControlPlane& cloud, const Setup& setup, const std::string& id, std::int64_t timeout,
           First first) const {
    constexpr std::int64_t longest_refresh = 3600;
    constexpr std::int64_t after_failure_ms = 60'000;
    const std::int64_t seconds = std::min(timeout, longest_refresh);
    const std::int64_t usual_ms = seconds * 1000 / 3;
    std::int64_t pause_ms = first == First::now ? 0 : usual_ms;
    while (!wait_for(stop_.fd(), POLLIN, after_ms(pause_ms))) {
      try {
        cloud.refresh(id, seconds, stop_.fd());
        pause_ms = usual_ms;
      } catch (const std::exception& error) {
        if (!stop_.raised()) {
          setup.log(LogLevel::warning, error.what());
        }
        pause_ms = std::min(usual_ms, after_failure_ms);
      }
    }
  }

  Flag stop_;
  std::jthread thread_;
};

}  // namespace envhost::e2b
