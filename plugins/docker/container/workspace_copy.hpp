// For an engine that cannot mount the host's folder. A guest on the host does the file work there,
// so nothing that the container sends can reach outside the workspace.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Both do nothing where there is nothing to do. A container keeps a receipt of its complete copy,
// with a signature of each file, so any later host can tell what it has changed.
void copy_workspace_in(const Surroundings& around, const Place& place, const Call& call);
// The container need not run. What was changed on the host meanwhile is kept.
void copy_workspace_back(const Surroundings& around, const std::string& container,
                         const std::string& working_dir, const Call& call);

}  // namespace envhost::docker
