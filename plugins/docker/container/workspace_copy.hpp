// For an engine that cannot mount the host's folder. A guest at each end does the file work, so
// nothing that the container sends can reach outside the workspace.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Does nothing if that container has had its copy.
void copy_workspace_in(const Surroundings& around, const Place& place, const Call& call);

[[nodiscard]] bool has_workspace_copy(const Surroundings& around, const std::string& container);

// Makes the host's folder like the container's, but keeps what was changed on the host meanwhile.
void copy_workspace_back(const Surroundings& around, const Place& place, const Call& call);

void forget_workspace_copy(const Surroundings& around, const std::string& container);

}  // namespace envhost::docker
