// Suggests the path that a caller probably meant.
#pragma once

#include "guest/files/workspace.hpp"

namespace envhost::guest {

// Returns the end of a not_found message, like `; did you mean "a.txt"?`, or nothing. It never
// names a denied path.
std::string near_name_hint(const WorkspaceView& workspace, const std::string& path);

}  // namespace envhost::guest
