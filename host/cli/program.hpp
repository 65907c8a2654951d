// Parses the command line, runs the chosen command and reports its failure.
#pragma once

#include "host/cli/command.hpp"

namespace envhost::host::cli {

// Runs the one of `commands` that main's arguments name, and returns the exit code.
int run(const Commands& commands, int argc, char** argv);

}  // namespace envhost::host::cli
