// An environment's hold on one pod after another.
//
// A pod can be evicted or deleted at any time, with its files, and the loss is reported before the
// pod is replaced. If a pod is to outlive this process, its name is recorded on disk before it is
// created, under a lock, so that a later or concurrent host finds the same pod.
#pragma once

#include <mutex>

#include "api/cluster.hpp"
#include "link/remembered_id.hpp"
#include "pod/manifest.hpp"

namespace envhost::kubernetes {

// Safe from many threads.
class Lease {
 public:
  // The arguments must outlive the lease.
  Lease(const Setup& setup, const Settings& settings, Cluster& cluster);

  [[nodiscard]] bool is_attached() const { return settings_.pod.has_value(); }
  [[nodiscard]] bool has_own_files() const { return manifest_ && !manifest_->shares_workspace; }
  [[nodiscard]] bool outlives_host() const { return setup_.lasting || !settings_.auto_remove; }
  // Names the project for checkpoints. A replacement pod keeps the same name.
  [[nodiscard]] std::string place() const;

  // Returns a running pod. A lost pod is an error until accept_loss(), unless `replaces_lost`.
  ExecTarget acquire(const Call& call, bool replaces_lost);
  // Says why the pod is lost, or nothing if it is not. Throws if the cluster does not answer.
  std::optional<std::string> find_loss(int cancel_fd);
  void accept_loss();
  // The id of the running pod's image. From then on, new pods ask for that image by its digest.
  std::string pin_image(int cancel_fd);
  // That digest if a registry can serve it, and otherwise the name in the settings.
  [[nodiscard]] std::string pinned_image() const;
  // Null for a pod that envhost does not make.
  [[nodiscard]] const Manifest* manifest() const { return manifest_ ? &*manifest_ : nullptr; }
  // Deletes the pod, unless it is an attached one.
  void release(int cancel_fd);

 private:
  [[nodiscard]] ExecTarget target() const;
  void set_pod(const std::string& name);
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
  std::string digest_;
  std::optional<std::string> loss_;  // cached, since the pod and its status may be deleted
};

}  // namespace envhost::kubernetes
