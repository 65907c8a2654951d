// Turns the settings into the engine's request to create a container.
#pragma once

#include "container/guard_mounts.hpp"
#include "container/ports.hpp"

namespace envhost::docker {

class ContainerSpec {
 public:
  // Checks the settings without contacting the engine.
  explicit ContainerSpec(const BackendContext& context);

  [[nodiscard]] const std::string& working_dir() const { return working_dir_; }
  [[nodiscard]] bool copies_workspace() const { return copies_workspace_; }
  [[nodiscard]] bool mounts_workspace() const {
    return !copies_workspace_ && !context_.settings.workspace_in_image;
  }
  // Whether the engine is taken to see this machine's folders.
  [[nodiscard]] bool shares_folders() const {
    return mounts_workspace() || (!copies_workspace_ && context_.engine.endpoint().is_local());
  }
  [[nodiscard]] const Ports& ports() const { return ports_; }
  // A hash of the settings that shape the container. Labels store it, so it must stay stable.
  [[nodiscard]] std::string fingerprint() const;

  // The guard mounts that the workspace needs now.
  [[nodiscard]] std::vector<Mount> guards() const;

  // `own_mounts` maps host paths to container paths for envhost's own read-only mounts.
  [[nodiscard]] json::object request(const std::string& guest_path, const StringMap& own_mounts,
                                     const std::vector<Mount>& guards, const Ports& ports,
                                     json::object labels) const;

 private:
  void add_bind(const std::string& source, std::string target);
  [[nodiscard]] json::object host_config() const;

  BackendContext context_;
  std::string working_dir_;
  bool copies_workspace_;
  Ports ports_;
  json::array mounts_;
};

}  // namespace envhost::docker
