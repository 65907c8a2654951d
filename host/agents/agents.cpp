#include "host/agents/agents.hpp"

#include "host/core/spelling.hpp"

namespace envhost::host::agents {

const std::vector<Agent>& all_agents() {
  using enum wire::Moment;
  static const std::vector<Agent> all{
      {"claude",
       Layout::nested,
       ".claude",
       "CLAUDE_CONFIG_DIR",
       "settings.json",
       ".claude/settings.local.json",
       ".claude.json",
       ".mcp.json",
       "timeout",
       600,
       "additionalContext",
       {{"UserPromptSubmit", prompt, true},
        {"PreToolUse", before, true},
        {"PostToolUse", after, true},
        {"PostToolUseFailure", after, true},
        {"Stop", stop}}},
      {"codex",
       Layout::nested,
       ".codex",
       "CODEX_HOME",
       "hooks.json",
       ".codex/hooks.json",
       "config.toml",
       ".codex/config.toml",
       "timeout",
       600,
       "additionalContext",
       {{"UserPromptSubmit", prompt, true},
        {"PreToolUse", before},
        {"PostToolUse", after, true},
        {"Stop", stop}}},
      {"gemini",
       Layout::nested,
       ".gemini",
       nullptr,
       "settings.json",
       ".gemini/settings.json",
       "settings.json",
       ".gemini/settings.json",
       "timeout",
       600'000,
       "additionalContext",
       {{"BeforeAgent", prompt, true},
        {"BeforeTool", before},
        {"AfterTool", after, true},
        {"AfterAgent", stop}}},
      {"cursor",
       Layout::flat,
       ".cursor",
       nullptr,
       "hooks.json",
       ".cursor/hooks.json",
       "mcp.json",
       ".cursor/mcp.json",
       "timeout",
       600,
       "additional_context",
       {{"beforeSubmitPrompt", prompt},
        {"preToolUse", before},
        {"postToolUse", after, true},
        {"postToolUseFailure", after, true},
        {"stop", stop}}},
      {"copilot",
       Layout::flat,
       ".copilot",
       "COPILOT_HOME",
       "hooks/envhost.json",
       ".github/hooks/envhost.json",
       "mcp-config.json",
       ".mcp.json",
       "timeoutSec",
       600,
       "additionalContext",
       {{"userPromptSubmitted", prompt},
        {"preToolUse", before},
        {"postToolUse", after, true},
        {"postToolUseFailure", after},
        {"agentStop", stop}}},
      {"opencode",
       Layout::script,
       ".config/opencode",
       "OPENCODE_CONFIG_DIR",
       "plugins/envhost.js",
       ".opencode/plugins/envhost.js",
       "opencode.json",
       "opencode.json",
       "",
       0,
       "context",
       {{"prompt", prompt}, {"before", before}, {"after", after, true}, {"stop", stop}}}};
  return all;
}

const Agent& agent_named(std::string_view name) {
  Names names;
  for (const Agent& agent : all_agents()) {
    if (agent.name == name) {
      return agent;
    }
    names.emplace_back(agent.name);
  }
  throw Error{Code::invalid_argument, "envhost knows no agent " + in_quotes(name) +
                                          suggestion(std::string{name}, names, "there are")};
}

}  // namespace envhost::host::agents
