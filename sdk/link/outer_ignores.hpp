#pragma once

#include "wire/configure.hpp"

namespace envhost::link {

// What git would read for a workspace that is a repository's subfolder: the repository's
// info/exclude, and each .gitignore from its top down. The host reads them, since a sandbox sees
// only the workspace.
std::vector<wire::OuterIgnoreFile> outer_ignore_files(const std::string& workspace);

}  // namespace envhost::link
