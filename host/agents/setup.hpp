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

// Where the user's own settings of the agent's are, and a file of that folder's.
std::filesystem::path user_folder(const Agent& agent);
std::filesystem::path user_file(const Agent& agent, std::string_view name);
// Empty if there is no such file.
std::string text_of(const std::filesystem::path& file);

// These two edit the text of the agent's file for MCP servers, and of its file for hooks.
std::string without_own_server(const Agent& agent, std::string text);
std::string with_own_hooks(const Agent& agent, const Connection& connection, std::string text);

// Only the files that change. Writes nothing, and throws for a file that it cannot edit safely.
std::vector<FileEdit> plan_setup(const Agent& agent, const Connection& connection);

// Replaces the file in one step, keeps its mode, and writes through a link.
void carry_out(const FileEdit& edit);

}  // namespace envhost::host::agents
