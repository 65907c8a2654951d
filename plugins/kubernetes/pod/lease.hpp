// An environment's hold on one pod after another.
#pragma once

#include <mutex>

#include "api/cluster.hpp"
#include "link/remembered_id.hpp"
#include "pod/manifest.hpp"

namespace envhost::kubernetes {

// Safe from many threads.
class Lease {
 public:
  // The arguments must outlive it.
  Lease(const Setup& setup, const Settings& settings, Cluster& cluster);

  [[nodiscard]] bool is_attached() const { return settings_.pod.has_value(); }
  [[nodiscard]] bool outlives_host() const { return setup_.lasting || !settings_.auto_remove; }
  // For checkpoints: pods with the same one hold the same project.
  [[nodiscard]] std::string place() const;

  // A pod that runs. One that was lost is an error until accept_loss(), unless `replaces_lost`.
  ExecTarget acquire(const Call& call, bool replaces_lost);
  // Why there is no pod to go on in; empty if there is one. Throws if the cluster does not answer.
  std::optional<std::string> find_loss(int cancel_fd);
  void accept_loss();
  // Deletes a pod of its own.
  void release(int cancel_fd);

 private:
  [[nodiscard]] ExecTarget target() const;
  void hold(const std::string& name);
  void create(const Call& call);
  void discard(int cancel_fd);
  void forget();
  void choose_container(const json::value& pod);

  const Setup& setup_;
  const Settings& settings_;
  Cluster& cluster_;
  std::optional<Manifest> manifest_;
  std::optional<link::RememberedId> remembered_;

  std::mutex change_mutex_;
  mutable std::mutex mutex_;
  ExecTarget target_;
  std::optional<std::string> loss_;  // kept, since the pod's own account of it may go
};

}  // namespace envhost::kubernetes
