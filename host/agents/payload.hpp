// Reads what an agent gives a hook, and writes the reply.
#pragma once

#include <filesystem>

#include "host/agents/agents.hpp"

namespace envhost::host::agents {

struct Payload {
  const Agent* agent;  // Cursor also runs the hooks that are meant for Claude Code
  HookEvent event;
  std::filesystem::path folder;                  // where the agent works; empty if it does not say
  std::optional<wire::RecordActivity> activity;  // none for a tool that changes no file
};

// Throws invalid_argument if the agent has no such event.
HookEvent event_named(const Agent& agent, std::string_view name);

// An empty `event` is taken from the text. Throws invalid_argument.
Payload read_payload(const Agent& agent, std::string_view event, std::string text);

// What the model should hear of a result. It is empty most of the time.
std::string notice_of(const wire::RecordActivity::Result& result);

// Keeps what a model should hear until an event can carry it.
class Notices {
 public:
  // Returns what to tell now.
  std::string pass_on(const std::string& conversation, const std::string& news, bool can_tell);

 private:
  StringMap untold_;
};

// No reply grants a permission, so the agent asks the user just as it would without the hook.
json::object reply_to(const Payload& payload, const std::string& notice);

}  // namespace envhost::host::agents
