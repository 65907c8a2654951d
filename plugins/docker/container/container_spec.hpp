// From the settings to what the engine is asked to create.
#pragma once

#include "container/guard_mounts.hpp"
#include "container/ports.hpp"

namespace envhost::docker {

class ContainerSpec {
 public:
  // Checks the settings, and reaches no engine.
  explicit ContainerSpec(const Surroundings& around);

  [[nodiscard]] const std::string& working_dir() const { return working_dir_; }
  [[nodiscard]] bool copies_workspace() const { return copies_workspace_; }
  [[nodiscard]] const Ports& ports() const { return ports_; }
  // Equal for settings that make the same container. Stored in labels, so it must stay as it is.
  [[nodiscard]] std::string fingerprint() const;

  // For the workspace as it is now.
  [[nodiscard]] std::vector<Mount> guards() const;

  // `own_mounts` are envhost's own: host path = container path, read-only.
  [[nodiscard]] json::object request(const std::string& guest_path, const StringMap& own_mounts,
                                     const std::vector<Mount>& guards, const Ports& ports,
                                     json::object labels) const;

 private:
  void add_bind(const std::string& source, std::string target);
  [[nodiscard]] json::object host_config() const;

  Surroundings around_;
  std::string working_dir_;
  bool copies_workspace_;
  Ports ports_;
  json::array mounts_;
};

}  // namespace envhost::docker
