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
  Texts hosts;          // as network rules
  Texts project_paths;  // from the workspace: settings in it that can name a program to run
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

// The folder with the transcripts of conversations that were held in `cwd`. It may hold others'
// too, and `mark` is then in the start of each that counts. The folder is empty if none is known.
struct Transcripts {
  std::string folder{};
  std::string mark{};
};

Transcripts transcripts_of(const Agent& agent, const std::filesystem::path& cwd);

}  // namespace envhost::host::agents
