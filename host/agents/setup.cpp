#include "host/agents/setup.hpp"

#include <toml++/toml.h>

#include <sstream>

#include "host/agents/json_text.hpp"
#include "host/core/folders.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::host::agents {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_settings = 256 * limits::mib;

constexpr std::string_view opencode_plugin =
    R"js(// Made by `envhost setup opencode`. Add --remove to that command to take it out.
import { spawn } from "node:child_process";

const hook = (event, payload) =>
  new Promise((resolve, reject) => {
    const child = spawn("sh", ["-c", `${COMMAND} ${event}`]);
    let out = "";
    let errors = "";
    child.stdout.on("data", (bytes) => (out += bytes));
    child.stderr.on("data", (bytes) => (errors += bytes));
    child.stdin.on("error", () => {});
    child.on("error", reject);
    child.on("close", (code) =>
      code === 2 ? reject(new Error(errors)) : resolve(code === 0 ? JSON.parse(out).context : errors),
    );
    child.stdin.end(JSON.stringify(payload));
  });

const about = (cwd, call) => ({
  cwd,
  session_id: call.sessionID,
  tool_use_id: call.callID ?? call.id,
  tool_name: call.tool,
});

// Version 1 of opencode calls this.
const server = async ({ directory }) => ({
  "chat.message": async (input, { parts }) => {
    const prompt = parts.find((part) => part.text)?.text;
    await hook("prompt", { ...about(directory, input), prompt });
  },
  "tool.execute.before": async (input, { args }) => {
    await hook("before", { ...about(directory, input), tool_input: args });
  },
  "tool.execute.after": async (input, output) => {
    const notice = await hook("after", { ...about(directory, input), tool_input: input.args });
    if (notice) output.output += `\n${notice}`;
  },
  event: async ({ event }) => {
    if (event.type === "session.idle") await hook("stop", about(directory, event.properties));
  },
});

// Version 2 calls this.
const setup = async ({ location: { directory }, session, tool }) => {
  await session.hook("prompt", async (event) => {
    await hook("prompt", { ...about(directory, event), prompt: event.prompt.text });
  });
  await tool.hook("execute.before", async (event) => {
    await hook("before", { ...about(directory, event), tool_input: event.input });
  });
  await tool.hook("execute.after", async (event) => {
    const text = await hook("after", { ...about(directory, event), tool_input: event.input });
    const content = event.result?.content;
    if (text && Array.isArray(content)) content.push({ type: "text", text });
    if (text && typeof content === "string") event.result.content += `\n${text}`;
  });
};

export default { id: "envhost", server, setup };
)js";

// Agents strip the environment, so the command names all that it needs.
std::string hook_command(const Agent& agent, const Connection& connection) {
  std::string command = "env ENVHOST_STATE_DIR=" + shell_quoted(connection.state_dir);
  for (const std::string& word : connection.argv) {
    command += ' ' + shell_quoted(word);
  }
  return command + " hook " + std::string{agent.name};
}

bool calls_envhost(const json::value& entry) {
  const std::string_view command = entry.is_object() ? text_at(entry.get_object(), "command") : "";
  return command.starts_with("env ENVHOST_STATE_DIR=") &&
         command.find("' hook ") != std::string_view::npos;
}

// The paths of envhost's entries for one event, the last first.
std::vector<JsonText::Path> own_entries(const JsonText& file, const std::string& event) {
  const auto size_of = [&](const JsonText::Path& path) {
    const json::value list = file.at(path);
    return list.is_array() ? list.get_array().size() : 0;
  };
  std::vector<JsonText::Path> found;
  for (std::size_t outer = size_of({"hooks", event}); outer-- > 0;) {
    const std::size_t count = size_of({"hooks", event, outer, "hooks"});
    if (calls_envhost(file.at({"hooks", event, outer}))) {
      found.push_back({"hooks", event, outer});
    }
    for (std::size_t inner = count; inner-- > 0;) {
      if (JsonText::Path path{"hooks", event, outer, "hooks", inner};
          calls_envhost(file.at(path))) {
        path.resize(count == 1 ? 3 : path.size());
        found.push_back(std::move(path));
      }
    }
  }
  return found;
}

void edit_hooks(JsonText& file, const Agent& agent, const Connection& connection) {
  if (!connection.removes && file.at({"disableAllHooks"}) == true) {
    throw Error{Code::conflict,
                "the agent's settings have disableAllHooks, so nothing would be recorded; take "
                "that out first"};
  }
  if (agent.layout == Layout::flat && !connection.removes && file.at({"version"}).is_null()) {
    file.add({"version"}, 1);
  }
  if (!connection.removes && file.at({"hooks"}).is_null()) {
    file.add({"hooks"}, json::object{});  // each event then gets a line of its own
  }
  for (const HookEvent& event : agent.events) {
    const std::string name{event.name};
    json::object entry{{"type", "command"},
                       {"command", hook_command(agent, connection) + ' ' + name},
                       {agent.timeout_key, agent.timeout}};
    if (agent.layout == Layout::nested) {
      json::array commands;
      commands.emplace_back(std::exchange(entry, {}));
      entry["hooks"] = std::move(commands);
    }
    const std::vector<JsonText::Path> present = own_entries(file, name);
    if (!connection.removes && present.size() == 1 && file.at(present[0]) == entry) {
      continue;
    }
    for (const JsonText::Path& path : present) {
      file.remove(path);
    }
    if (!connection.removes) {
      file.add({"hooks", name, std::size_t{0}}, std::move(entry));
    }
  }
}

json::object server_entry(const Agent& agent, const Connection& connection) {
  json::array argv(connection.argv.begin(), connection.argv.end());
  argv.emplace_back("mcp");
  const json::object variables{{"ENVHOST_STATE_DIR", connection.state_dir},
                               {"PATH", variable("PATH").value_or("")}};
  if (agent.layout == Layout::script) {
    return {{"type", "local"}, {"command", argv}, {"environment", variables}};
  }
  argv.erase(argv.begin());
  json::object entry{{"command", connection.argv[0]}, {"args", argv}, {"env", variables}};
  if (agent.name == "copilot") {
    entry["type"] = "stdio";
    entry["tools"].emplace_array().emplace_back("*");
  }
  return entry;
}

void edit_servers(JsonText& file, const Agent& agent, const Connection& connection) {
  const JsonText::Path path{agent.layout == Layout::script ? "mcp" : "mcpServers", "envhost"};
  if (const json::value all = file.at({}); connection.project && agent.name == "copilot" &&
                                           !connection.removes && !all.as_object().empty() &&
                                           !all.as_object().contains("mcpServers")) {
    throw Error{Code::invalid_argument,
                "the servers in .mcp.json would be hidden by envhost's; put them under "
                "\"mcpServers\" first"};
  }
  const json::value present = file.at(path);
  const json::object entry = server_entry(agent, connection);
  if (!present.is_null() && (connection.removes || present != entry)) {
    file.remove(path);
  }
  if (!connection.removes && present != entry) {
    file.add(path, entry);
  }
}

// Codex keeps its servers in TOML. JSON's strings and lists are TOML's too.
std::string with_toml_server(const FileEdit& edit, const Agent& agent,
                             const Connection& connection) {
  std::string text;
  bool is_ours = false;
  std::istringstream lines{edit.after};
  for (std::string line; std::getline(lines, line);) {
    is_ours = line.starts_with('[') ? line.starts_with("[mcp_servers.envhost]") ||
                                          line.starts_with("[mcp_servers.envhost.")
                                    : is_ours;
    text += is_ours && !line.starts_with('#') && line.size() > 1 ? ""
                                                                 : line + (lines.eof() ? "" : "\n");
  }
  if (!connection.removes) {
    const json::object entry = server_entry(agent, connection);
    text += std::string{text.empty() || text.ends_with('\n') ? "" : "\n"} +
            "[mcp_servers.envhost]\ncommand = " + json::serialize(entry.at("command")) +
            "\nargs = " + json::serialize(entry.at("args")) + '\n';
    for (const auto& variable : entry.at("env").as_object()) {
      text +=
          "env." + std::string{variable.key()} + " = " + json::serialize(variable.value()) + '\n';
    }
  }
  // Lines are a crude way to edit TOML, so all else must still read the same.
  const auto the_rest = [](const std::string& whole) {
    toml::table table = toml::parse(whole);
    toml::table* servers = table["mcp_servers"].as_table();
    if (servers != nullptr && (servers->erase("envhost"), servers->empty())) {
      table.erase("mcp_servers");
    }
    return table;
  };
  std::string cause = "its layout is unusual";
  try {
    if (text == edit.after || the_rest(text) == the_rest(edit.after)) {
      return text;
    }
  } catch (const toml::parse_error& error) {
    cause = error.description();
  }
  throw Error{Code::invalid_argument, "cannot edit " + in_quotes(edit.file.native()) + " (" +
                                          cause +
                                          "); mend it, or take mcp_servers.envhost out by hand"};
}

void edit_json(FileEdit& edit, const std::function<void(JsonText&)>& change) {
  JsonText file{edit.after, edit.file};
  const std::string before = file.text();
  change(file);
  std::string bare = file.text();
  std::erase_if(bare, [](unsigned char letter) { return std::isspace(letter) != 0; });
  if (file.text() != before) {
    edit.after = bare == "{}" || bare == R"({"version":1})" ? "" : file.text();
  }
}

void edit_own_hooks(FileEdit& edit, const Agent& agent, const Connection& connection) {
  if (agent.layout != Layout::script) {
    edit_json(edit, [&](JsonText& file) { edit_hooks(file, agent, connection); });
  } else if (!edit.before.empty() && !edit.before.starts_with(opencode_plugin.substr(0, 30))) {
    throw Error{Code::conflict, in_quotes(edit.file.native()) + " is not envhost's; move it aside"};
  } else {
    edit.after = connection.removes
                     ? ""
                     : std::string{opencode_plugin} + "\nconst COMMAND = " +
                           json::serialize(json::string_view{hook_command(agent, connection)}) +
                           ";\n";
  }
}

void edit_own_server(FileEdit& edit, const Agent& agent, const Connection& connection) {
  // An entry that the user wrote by hand is not for --remove to take.
  if (connection.removes && edit.after.find("ENVHOST_STATE_DIR") == std::string::npos) {
    return;
  }
  if (edit.file.extension() == ".toml") {
    edit.after = with_toml_server(edit, agent, connection);
  } else {
    edit_json(edit, [&](JsonText& file) { edit_servers(file, agent, connection); });
  }
}

}  // namespace

std::string text_of(const fs::path& file) {
  const Fd fd{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!fd && errno != ENOENT) {
    throw system_failure("cannot read " + in_quotes(file.native()));
  }
  return fd ? read_all(fd.get(), largest_settings, "cannot read " + in_quotes(file.native())) : "";
}

fs::path user_folder(const Agent& agent) {
  if (const auto moved =
          agent.folder_variable != nullptr ? variable(agent.folder_variable) : std::nullopt) {
    return resolve_path(*moved, ".");
  }
  if (const auto xdg = variable("XDG_CONFIG_HOME"); xdg && agent.layout == Layout::script) {
    return fs::path{*xdg} / "opencode";
  }
  const auto home = agent.name == "gemini" ? variable("GEMINI_CLI_HOME") : std::nullopt;
  return resolve_path(home.value_or("~"), ".") / agent.folder;
}

fs::path user_file(const Agent& agent, std::string_view name) {
  const bool is_in_home = name == ".claude.json" && !variable(agent.folder_variable);
  return ((is_in_home ? resolve_path("~", ".") : user_folder(agent)) / name).lexically_normal();
}

std::string without_own_server(const Agent& agent, std::string text) {
  FileEdit edit{user_file(agent, agent.mcp_file), "", std::move(text)};
  edit_own_server(edit, agent, {.argv = {""}, .removes = true});
  return edit.after;
}

std::string with_own_hooks(const Agent& agent, const Connection& connection, std::string text) {
  FileEdit edit{user_file(agent, agent.hooks_file), "", std::move(text)};
  edit_own_hooks(edit, agent, connection);
  return edit.after;
}

std::vector<FileEdit> plan_setup(const Agent& agent, const Connection& connection) {
  std::vector<FileEdit> edits;
  const auto edit_of = [&](bool is_mcp) -> FileEdit& {
    const fs::path file =
        connection.project
            ? *connection.project / (is_mcp ? agent.project_mcp_file : agent.project_hooks_file)
            : user_file(agent, is_mcp ? agent.mcp_file : agent.hooks_file);
    if (edits.empty() || edits.back().file != file) {
      const std::string text = text_of(file);
      edits.push_back({file, text, text});
    }
    return edits.back();
  };
  edit_own_hooks(edit_of(false), agent, connection);
  if (connection.removes || connection.with_mcp) {
    edit_own_server(edit_of(true), agent, connection);
  }
  std::erase_if(edits, [](const FileEdit& edit) { return edit.before == edit.after; });
  return edits;
}

void carry_out(const FileEdit& edit) {
  const bool is_link = fs::is_symlink(edit.file);
  if (edit.after.empty() && !is_link) {
    fs::remove(edit.file);
    return;
  }
  const fs::path file =
      is_link ? real_path(edit.file.parent_path() / fs::read_symlink(edit.file)) : edit.file;
  fs::create_directories(file.parent_path());
  replace_file(file, edit.after.empty() && file.extension() == ".json" ? "{}\n" : edit.after);
}

}  // namespace envhost::host::agents
