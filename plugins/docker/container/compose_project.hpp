// Finds a Compose project's containers, and runs Compose. Containers are looked up by label each
// time, since Compose replaces them and each version names them differently.
#pragma once

#include "container/provider.hpp"

namespace envhost::docker {

// `summary` is one item of the engine's list of containers.
std::string compose_label(const json::value& summary, const std::string& key);
bool is_running(const json::value& summary);

class ComposeProject {
 public:
  // Throws if the project's folder or file is missing. The settings must outlive this object.
  ComposeProject(const BackendContext& context, const ComposeSettings& compose);

  // The folder in which Compose runs.
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  // The summaries of the project's containers, running or not.
  [[nodiscard]] json::array containers(const Call& call) const;
  // The id of the service's first running replica, or of its first replica if none runs.
  [[nodiscard]] std::optional<std::string> service_container(const json::array& project) const;
  [[nodiscard]] bool has_network() const;

 private:
  [[nodiscard]] std::string name(int cancel_fd) const;
  [[nodiscard]] std::filesystem::path file_folder() const;

  Engine& engine_;
  const ComposeSettings& compose_;
  std::filesystem::path root_;
};

// Runs `docker compose` or `docker-compose` in `root`, against the same engine. `files` replace the
// usual Compose files. A failure throws, quoting the last lines of output.
std::string run_compose(const Endpoint& endpoint, const ComposeSettings& compose,
                        const std::filesystem::path& root,
                        const std::vector<std::string>& arguments, int cancel_fd,
                        const std::vector<std::string>& files = {});

}  // namespace envhost::docker
