// Which sandbox an environment works in, from its creation to its end.
#pragma once

#include "cloud/control_plane.hpp"
#include "lease/keep_alive.hpp"
#include "link/remembered_id.hpp"

namespace envhost::e2b {

// Safe from many threads.
class Lease {
 public:
  Lease(const Setup& setup, const Settings& settings);

  [[nodiscard]] bool is_attached() const { return settings_.sandbox_id.has_value(); }
  // Empty if there is no sandbox yet.
  [[nodiscard]] std::string id() const;
  // The same for each sandbox that takes the place of the last.
  [[nodiscard]] std::string place() const;

  // Creates or resumes it, and keeps it alive. Once it has expired, this throws until accept_loss.
  Access acquire(int cancel_fd);
  // Asks the cloud.
  Life life();
  [[nodiscard]] std::string expiry_message() const;
  // Call once the user has heard of an expiry. Does nothing without one.
  void accept_loss();

  void pause(int cancel_fd);
  // Never for one that is attached.
  void kill(int cancel_fd);

 private:
  void forget(const std::string& id);
  void hold(const std::string& id);

  const Setup& setup_;
  const Settings& settings_;
  ControlPlane cloud_;
  std::optional<link::RememberedId> record_;

  std::mutex change_mutex_;  // held while the cloud works
  std::optional<KeepAlive> keep_alive_;

  mutable std::mutex mutex_;
  std::string id_;
  std::string expired_id_;
};

}  // namespace envhost::e2b
