#pragma once

#include "wire/configure.hpp"

namespace envhost::link {

// Adds the ignore rules that git would read outside a workspace that is in a repository: the user's
// core.excludesFile and, for a subfolder, the repository's info/exclude and each .gitignore from
// its top down. The host reads them, since a sandbox sees only the workspace.
void add_outer_ignores(const std::string& workspace, wire::Configure& configuration, int cancel_fd);

}  // namespace envhost::link
