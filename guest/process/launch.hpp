// From a call's command line to exactly what is to be run.
#pragma once

#include <envhost/operations/commands.hpp>

#include "guest/accounts.hpp"

namespace envhost::guest {

struct Scope;

struct Launch {
  std::vector<std::string> argv;
  std::string environment;  // zero-terminated NAME=value strings
  std::string directory;
  User user;
  std::vector<int> fds;  // borrowed: the standard three, then any extra ones
  std::int64_t memory_bytes = 0;
  std::int64_t max_processes = 0;
  std::int64_t timeout_ms = 0;
  bool terminal = false;
  bool background = false;
  bool times_leftovers = false;  // the timeout also holds for what the command leaves running
};

// Throws unless it has exactly one of command and argv, and nothing that a process cannot take.
void check_command_line(const CommandLine& line);

// Leaves the descriptors and what follows them to the caller.
Launch plan_launch(const CommandLine& line, const Scope& scope);

// The absolute path of the folder that the command line asks for.
std::string directory_for(const CommandLine& line, const Scope& scope);

// Throws if the environment has none.
const std::string& shell_for(const Scope& scope);

}  // namespace envhost::guest
