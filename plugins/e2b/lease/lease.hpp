// An environment's hold on one sandbox after another.
//
// A sandbox expires unless it is refreshed, and its files go with it. The lease refreshes the
// sandbox from a thread, and records its id on disk if it is to outlive this process. A lost
// sandbox is not replaced silently: acquire() fails until the user has been told.
#pragma once

#include <thread>

#include "cloud/control_plane.hpp"
#include "link/remembered_id.hpp"

namespace envhost::e2b {

// Lengthens a sandbox's life for as long as this object lives.
class KeepAlive {
 public:
  enum class FirstRefresh : std::uint8_t { now, later };

  KeepAlive(ControlPlane& control_plane, const Setup& setup, const std::string& id,
            std::int64_t timeout, FirstRefresh first)
      : thread_{
            [=, this, &control_plane, &setup] { run(control_plane, setup, id, timeout, first); }} {}
  ~KeepAlive() { stop_.raise(); }

 private:
  void run(ControlPlane& control_plane, const Setup& setup, const std::string& id,
           std::int64_t timeout, FirstRefresh first) const {
    constexpr std::int64_t longest_refresh = 3600;
    constexpr std::int64_t after_failure_ms = 60'000;
    const std::int64_t seconds = std::min(timeout, longest_refresh);
    const std::int64_t usual_ms = seconds * 1000 / 3;
    std::int64_t pause_ms = first == FirstRefresh::now ? 0 : usual_ms;
    while (!wait_for(stop_.fd(), POLLIN, after_ms(pause_ms))) {
      try {
        control_plane.refresh(id, seconds, stop_.fd());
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

// Safe from many threads.
class Lease {
 public:
  Lease(const Setup& setup, const Settings& settings);

  [[nodiscard]] bool is_attached() const { return settings_.sandbox_id.has_value(); }
  // Empty if there is no sandbox yet.
  [[nodiscard]] std::string id() const;
  // Names the project for checkpoints. A replacement sandbox keeps the same name.
  [[nodiscard]] std::string place() const;

  // Creates or resumes the sandbox, and keeps it alive. After an expiry, throws until accept_loss.
  SandboxAccess acquire(int cancel_fd);
  // Asks the control plane, and notes an expiry.
  SandboxState sandbox_state();
  [[nodiscard]] std::string expiry_message() const;
  // Call once the user has heard of an expiry. Does nothing without one.
  void accept_loss();

  void pause(int cancel_fd);
  // Does nothing to an attached sandbox.
  void kill(int cancel_fd);

 private:
  void forget(const std::string& id);
  void set_id(const std::string& id);

  const Setup& setup_;
  const Settings& settings_;
  ControlPlane control_plane_;
  std::optional<link::RememberedId> remembered_;

  std::mutex change_mutex_;  // held during requests that change the sandbox
  std::optional<KeepAlive> keep_alive_;

  mutable std::mutex mutex_;
  std::string id_;
  std::string expired_id_;
};

}  // namespace envhost::e2b
