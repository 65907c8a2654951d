// The coding agents whose hooks envhost knows, and how each one differs.
#pragma once

#include "wire/activity.hpp"

namespace envhost::host::agents {

enum class Layout : std::uint8_t {
  nested,  // an event has groups, and a group has commands
  flat,    // an event has commands
  script,  // a JavaScript plugin starts the command
};

struct HookEvent {
  std::string_view name;
  wire::Moment moment;
  bool tells_model = false;  // the reply can carry text for the model
};

struct Agent {
  std::string_view name;
  Layout layout;
  const char* folder;           // from the home folder
  const char* folder_variable;  // names another folder; may be null
  const char* hooks_file;       // from that folder
  const char* project_hooks_file;
  const char* mcp_file;  // from that folder
  const char* project_mcp_file;
  const char* timeout_key;
  std::int64_t timeout;
  const char* context_key;  // for text to the model
  std::vector<HookEvent> events;
};

const std::vector<Agent>& all_agents();
// Throws invalid_argument, and lists the names.
const Agent& agent_named(std::string_view name);

}  // namespace envhost::host::agents
