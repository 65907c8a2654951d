// Works out how an agent's settings files must change to call envhost, or to stop calling it.
#pragma once

#include <filesystem>

#include "host/agents/agents.hpp"

namespace envhost::host::agents {

struct Connection {
  std::optional<std::filesystem::path> project;  // otherwise it is for all of the user's projects
  std::vector<std::string> argv;                 // the program and its global options
  std::string state_dir;
  bool with_mcp = false;
  bool removes = false;  // the hooks and the MCP entry alike
};

// Empty text stands for no file.
struct FileEdit {
  std::filesystem::path file;
  std::string before;
  std::string after;
};

// Only the files that change. Writes nothing, and throws for a file that it cannot edit safely.
std::vector<FileEdit> plan_setup(const Agent& agent, const Connection& connection);

// Replaces the file in one step, keeps its mode, and writes through a link.
void carry_out(const FileEdit& edit);

}  // namespace envhost::host::agents
