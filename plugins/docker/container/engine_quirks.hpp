// Where engines differ on one request: Podman, SELinux, remapped users, and networks for a server.
#pragma once

#include "container/provider.hpp"

namespace envhost::docker {

// Changes the HostConfig of a request to create a container. Throws if the engine cannot honour it.
void fit_to_engine(const BackendContext& context, json::object& host_config, int cancel_fd);

// Throws if the engine has quietly made something other than what was asked for.
void check_runtime(const BackendContext& context, const std::string& container, int cancel_fd);
void check_workspace_is_shared(const BackendContext& context, const std::string& container,
                               const std::string& working_dir, int cancel_fd);

}  // namespace envhost::docker
