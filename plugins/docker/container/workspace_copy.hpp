// Copies the workspace into a container and back, for an engine that cannot mount the host's
// folder.
//
// Both sides may change files in between, and the host that copied them in may die. So the
// container keeps a receipt: a signature of each file, written once the copy is complete. Any later
// host can use the receipt as the base of a three-way merge. A guest on the host does the file
// work, so nothing that the container sends can reach outside the workspace.
#pragma once

#include "container/provider.hpp"

namespace envhost::docker {

// Does nothing if the container has a receipt already.
void copy_workspace_in(const BackendContext& context, const GuestLocation& location,
                       const Call& call);
// Does nothing without a receipt. The container need not run. Changes on the host are kept.
void copy_workspace_back(const BackendContext& context, const std::string& container,
                         const std::string& working_dir, const Call& call);

}  // namespace envhost::docker
