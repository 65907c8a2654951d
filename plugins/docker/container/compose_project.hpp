// A Compose project's containers. They are found by their labels each time, since Compose replaces
// them and names them differently in each version.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Of a container's summary, as the engine lists it.
std::string compose_label(const json::value& summary, const std::string& key);
bool is_running(const json::value& summary);

class ComposeProject {
 public:
  // Throws if its folder or file is missing. The settings outlive it.
  ComposeProject(const Surroundings& around, const ComposeSettings& compose);

  // Where Compose is run.
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  // Their summaries, running or not.
  [[nodiscard]] json::array containers(const Call& call) const;
  // The id of the service's first replica that runs, else of any.
  [[nodiscard]] std::optional<std::string> service_container(const json::array& project) const;
  [[nodiscard]] bool has_network() const;

 private:
  [[nodiscard]] std::filesystem::path file_folder() const;

  Engine& engine_;
  const ComposeSettings& compose_;
  std::filesystem::path root_;
};

}  // namespace envhost::docker
