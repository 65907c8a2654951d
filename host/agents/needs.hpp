// What each agent needs in order to work under `envhost run`.
#pragma once

#include <filesystem>

#include "host/agents/agents.hpp"

namespace envhost::host::agents {

using Texts = std::vector<std::string>;

// Paths start at the agent's folder, unless a comment says otherwise.
struct Needs {
  const Agent& agent;
  Texts programs;
  Texts copied;    // files that it reads and may change, beside those for hooks and MCP servers
  Texts shown;     // folders that it only reads
  Texts login;     // files
  Texts linked{};  // from the home folder, for an agent that has no variable to move its folder
  Texts variable_prefixes;
  Texts hosts;  // as network rules
  // From the workspace: settings that can name a program.
  Texts project_paths;
};

const std::vector<Needs>& all_needs();
// Null for a program that is no known agent.
const Needs* needs_of(const std::string& program);

// What the user's settings and variables add to those needs.
struct Wishes {
  Texts rules;  // with the model's own host
  Texts variables;
  Texts arguments;  // to put before the user's
};

Wishes wishes_for(const Needs& needs);

// The folder with the transcripts of conversations that were held in `cwd`. Empty if none is known.
std::string transcripts_of(const Agent& agent, const std::filesystem::path& cwd);
// Where the user has one of the files of `login`.
std::filesystem::path login_file(const Agent& agent, const std::string& name);

}  // namespace envhost::host::agents
