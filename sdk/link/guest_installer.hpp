// Installs the guest on any machine that can run shell text.
#pragma once

#include <functional>

#include "link/run_program.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::link {

// Runs POSIX shell text on the machine, with those bytes as its input.
using RunScript = std::function<Finished(const std::string& script, std::string_view input)>;

// Returns the guest's path there, in a folder of the user's own. A copy of the same version is
// reused. Throws `unsupported` if the machine cannot run it, and `unavailable` if a script fails.
std::string install_guest(const std::string& guest_dir, const RunScript& run);

using envhost::shell_quoted;

}  // namespace envhost::link
