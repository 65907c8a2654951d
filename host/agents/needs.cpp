#include "host/agents/needs.hpp"

#include <toml++/toml.h>
#include <unistd.h>

#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <envhost/variable.hpp>

#include "host/agents/json_text.hpp"
#include "host/agents/setup.hpp"
#include "host/core/folders.hpp"

namespace envhost::host::agents {
namespace {

// Empty for what is no HTTP URL.
std::string rule_for(const std::string& url) {
  const bool is_secure = url.starts_with("https://");
  if (!is_secure && !url.starts_with("http://")) {
    return {};
  }
  std::string place = url.substr(url.find("//") + 2);
  place.erase(std::min(place.size(), place.find_first_of("/?#")));
  place.erase(0, place.rfind('@') + 1);
  if (place.ends_with(']') || place.find(':') == std::string::npos) {
    place += is_secure ? ":443" : ":80";
  }
  const bool is_loopback = place.starts_with("127.0.0.1:") || place.starts_with("[::1]:");
  return is_loopback ? "localhost" + place.substr(place.rfind(':')) : place;
}

void add_codex_wishes(const Agent& agent, Wishes& wishes, Texts& urls) {
  const std::filesystem::path file = user_file(agent, agent.mcp_file);
  toml::table settings;
  try {
    settings = toml::parse(text_of(file));
  } catch (const toml::parse_error& error) {
    throw Error{Code::invalid_argument, "cannot read " + in_quotes(file.native()) + ": " +
                                            std::string{error.description()}};
  }
  const auto provider = settings["model_providers"][settings["model_provider"].value_or("")];
  urls.emplace_back(provider["base_url"].value_or(settings["openai_base_url"].value_or("")));
  if (const auto key = provider["env_key"].value<std::string>()) {
    wishes.variables.push_back(*key);
  }
  // The hooks are envhost's own. A server in the background would not hear of these settings.
  wishes.arguments = {"--dangerously-bypass-hook-trust", "-c", "features.hooks=true", "-c",
                      "features.daemon_auto_start=false"};
  // Its own sandbox cannot start inside envhost's.
  if (settings["sandbox_mode"] != "read-only") {
    wishes.arguments.insert(wishes.arguments.end(), {"-c", "sandbox_mode=danger-full-access"});
  }
}

}  // namespace

const std::vector<Needs>& all_needs() {
  static const std::vector<Needs> all{
      {.agent = agent_named("claude"),
       .programs = {"claude"},
       .copied = {"CLAUDE.md", "keybindings.json"},
       .shown = {"agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills"},
       .login = {".credentials.json"},
       .variable_prefixes = {"ANTHROPIC_", "CLAUDE_CODE_"},
       .hosts = {"api.anthropic.com:443", "platform.claude.com:443"},
       .project_paths = {".claude/settings.json", ".claude/settings.local.json", ".claude/hooks",
                         ".claude/commands", ".claude/agents", ".claude/skills", ".mcp.json"}},
      {.agent = agent_named("codex"),
       .programs = {"codex"},
       .copied = {"AGENTS.md", "AGENTS.override.md"},
       .shown = {"agents", "plugins", "prompts", "rules", "skills"},
       .login = {"auth.json"},
       .variable_prefixes = {"OPENAI_", "CODEX_API_KEY"},
       .hosts = {"api.openai.com:443", "auth.openai.com:443", "chatgpt.com:443"},
       .project_paths = {".codex"}},
      {.agent = agent_named("gemini"),
       .programs = {"gemini"},
       .copied = {"GEMINI.md", "google_accounts.json", "trustedFolders.json"},
       .shown = {},
       .login = {"oauth_creds.json"},
       .linked = {".gemini"},
       .variable_prefixes = {"GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_CLOUD_",
                             "GOOGLE_GEMINI_"},
       .hosts = {"generativelanguage.googleapis.com:443", "cloudcode-pa.googleapis.com:443",
                 "oauth2.googleapis.com:443"},
       .project_paths = {".gemini"}},
      {.agent = agent_named("cursor"),
       .programs = {"cursor-agent"},
       .copied = {"cli-config.json"},
       .shown = {},
       .login = {"../.config/cursor/auth.json"},
       .linked = {".cursor", ".config/cursor"},
       .variable_prefixes = {"CURSOR_API_KEY"},
       .hosts = {"*.cursor.sh:443"},
       .project_paths = {".cursor/hooks.json", ".cursor/hooks", ".cursor/mcp.json",
                         ".cursor/cli.json"}},
      {.agent = agent_named("copilot"),
       .programs = {"copilot"},
       .copied = {"config.json", "settings.json", "copilot-instructions.md"},
       .shown = {"agents", "skills"},
       .login = {},
       .variable_prefixes = {"COPILOT_"},
       .hosts = {"*.githubcopilot.com:443", "api.github.com:443"},
       .project_paths = {".github/hooks", ".github/mcp.json", ".github/lsp.json", ".github/copilot",
                         ".github/agents"}},
      {.agent = agent_named("opencode"),
       .programs = {"opencode"},
       .copied = {"opencode.jsonc", "AGENTS.md"},
       .shown = {},
       .login = {"../../.local/share/opencode/auth.json"},
       .linked = {".config/opencode", ".local/share/opencode"},
       .variable_prefixes = {"ANTHROPIC_", "OPENAI_", "OPENCODE_API_KEY"},
       .hosts = {"opencode.ai:443", "models.dev:443", "api.anthropic.com:443",
                 "api.openai.com:443"},
       .project_paths = {".opencode", "opencode.json", "opencode.jsonc"}}};
  return all;
}

const Needs* needs_of(const std::string& program) {
  const std::string name = std::filesystem::path{program}.filename();
  const auto found = std::ranges::find_if(
      all_needs(), [&](const Needs& one) { return std::ranges::count(one.programs, name) > 0; });
  return found != all_needs().end() ? &*found : nullptr;
}

Wishes wishes_for(const Needs& needs) {
  Wishes wishes{needs.hosts, {}, {}};
  Texts urls;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name{text.substr(0, text.find('='))};
    if (std::ranges::any_of(needs.variable_prefixes,
                            [&](const std::string& prefix) { return name.starts_with(prefix); })) {
      wishes.variables.push_back(name);
      urls.push_back(name.ends_with("_BASE_URL") ? variable(name.c_str()).value_or("") : "");
    }
  }
  if (needs.agent.name == "codex") {
    add_codex_wishes(needs.agent, wishes, urls);
  } else if (needs.agent.name == "claude") {
    const std::filesystem::path file = user_file(needs.agent, needs.agent.hooks_file);
    const json::value url = JsonText{text_of(file), file}.at({"env", "ANTHROPIC_BASE_URL"});
    urls.emplace_back(url.is_string() ? url.get_string().c_str() : "");
  }
  for (const std::string& url : urls) {
    if (std::string rule = rule_for(url); !rule.empty()) {
      wishes.rules.push_back(std::move(rule));
    }
  }
  return wishes;
}

std::string transcripts_of(const Agent& agent, const std::filesystem::path& cwd) {
  if (agent.name != "claude") {
    return agent.name == "codex" ? "sessions" : "";
  }
  // Claude Code puts a dash for each UTF-16 unit that is no ASCII letter or digit. It cuts a long
  // name, and adds a hash.
  constexpr std::size_t longest = 200;
  std::string name;
  std::uint32_t hash = 0;
  for (const char16_t unit : boost::locale::conv::utf_to_utf<char16_t>(cwd.native())) {
    name += unit < 0x80 && std::isalnum(unit) != 0 ? static_cast<char>(unit) : '-';
    hash = (hash * 31) + unit;
  }
  if (name.size() > longest) {
    std::array<char, 8> digits{};
    std::to_chars(digits.begin(), digits.end(),
                  std::abs(std::int64_t{static_cast<std::int32_t>(hash)}), 36);
    name = name.substr(0, longest) + '-' + digits.data();
  }
  return "projects/" + name;
}

std::filesystem::path login_file(const Agent& agent, const std::string& name) {
  if (agent.name == "opencode") {
    return resolve_path(variable("XDG_DATA_HOME").value_or("~/.local/share"), ".") /
           "opencode/auth.json";
  }
  return user_file(agent, name);
}

}  // namespace envhost::host::agents
