// From the program's arguments to a command that is ready to run.
#pragma once

#include "host/cli/command.hpp"

namespace envhost::host::cli {

struct Parsed {
  Command* command = nullptr;  // null once help or the version has been printed
  Globals globals;
  Words words;
};

// Throws Error, with `parsed` filled as far as it got.
void parse(std::vector<std::string> arguments, const Commands& commands, Parsed& parsed);

}  // namespace envhost::host::cli
