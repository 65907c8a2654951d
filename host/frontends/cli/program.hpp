// The command line as a whole.
#pragma once

#include <string>
#include <vector>

namespace envhost::host::cli {

// Takes the arguments after the program's name, and returns the exit code.
int run(std::vector<std::string> arguments);

}  // namespace envhost::host::cli
