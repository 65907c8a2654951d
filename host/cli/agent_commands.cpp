// envhost setup and hook
#include <boost/algorithm/string/split.hpp>
#include <set>

#include "host/agents/resident.hpp"
#include "host/agents/setup.hpp"
#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/run_socket.hpp"
#include "host/core/folders.hpp"
#include "host/core/local_history.hpp"
#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

// The lines that only `text` has. Commas aside, since a line gains one when another follows it.
std::string lines_only_in(const std::string& text, const std::string& other, const char* mark) {
  const auto lines_of = [](const std::string& whole) {
    std::vector<std::string> lines;
    boost::split(lines, whole, [](char letter) { return letter == '\n'; });
    for (std::string& line : lines) {
      line.erase(line.find_last_not_of(",\r") + 1);
    }
    return lines;
  };
  const std::vector<std::string> all = lines_of(other);
  const std::set<std::string> known{all.begin(), all.end()};
  std::string shown;
  for (const std::string& line : lines_of(text)) {
    // Other lines of the user's may hold secrets.
    if (!known.contains(line) && line.find("ENVHOST_STATE_DIR") != std::string::npos &&
        line.size() < 8192) {
      shown += mark + printable(line) + '\n';
    }
  }
  return shown;
}

class SetupCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        "setup",
        "Make each step of claude, codex, gemini, cursor, copilot or opencode undoable",
        "AGENT",
        1,
        1,
        "  envhost setup claude\n  envhost setup codex --project\n  envhost setup claude --remove"};
  }

  void declare(Options& options) override {
    options.flag("--project", is_for_project_, "Only for this project, and not for all of yours");
    options.flag("--mcp", connection_.with_mcp, "Also give the agent envhost's own tools");
    options.flag("--remove", connection_.removes, "Take out what this command put in");
  }

  int run(Invocation& invocation, const Words& words) override {
    const agents::Agent& agent = agents::agent_named(words[0]);
    describe_connection(invocation.globals());
    if (!connection_.removes) {
      local_history(invocation.globals().choice);  // bad settings would hold each call back
    }
    json::array files;
    std::string text;
    for (const agents::FileEdit& edit : agents::plan_setup(agent, connection_)) {
      agents::carry_out(edit);
      files.emplace_back(edit.file.native());
      text += (edit.before.empty()  ? "made "
               : edit.after.empty() ? "removed "
                                    : "changed ") +
              printable(edit.file.native()) + '\n' + lines_only_in(edit.before, edit.after, "- ") +
              lines_only_in(edit.after, edit.before, "+ ");
    }
    if (files.empty()) {
      text = "nothing needed to change\n";
    } else if (!connection_.removes) {
      text += agent.name == "codex"
                  ? "Start Codex, and approve these hooks under /hooks, or it skips them.\n"
                  : "Start the agent again.\n";
      text += is_for_project_ ? "The agent must trust this folder. Do not commit the hooks, which "
                                "name paths of yours.\n"
                              : "";
      text += "`envhost log` then shows its steps, and `envhost undo` takes one back.\n";
    }
    invocation.globals().json ? print_json({{"changed", files}}) : print(text);
    return 0;
  }

 private:
  void describe_connection(const Globals& globals) {
    if (globals.server || globals.fork || (globals.choice.workspace && !is_for_project_)) {
      throw Error{
          Code::invalid_argument,
          "hooks watch the folder that the agent works in; drop --server and --fork, and give "
          "--workspace only with --project"};
    }
    std::vector<std::string>& argv = connection_.argv;
    argv = {std::filesystem::read_symlink("/proc/self/exe")};
    if (const auto file = find_settings_file(globals.choice)) {
      argv.insert(argv.end(), {"--config", *file});
    }
    if (globals.choice.name) {
      argv.insert(argv.end(), {"--pipeline", *globals.choice.name});
    }
    if (globals.is_session_given) {
      argv.insert(argv.end(), {"--session", globals.session});
    }
    if (globals.choice.confines && (connection_.with_mcp || connection_.removes)) {
      argv.emplace_back("--confine");
    } else if (globals.choice.confines) {
      throw Error{
          Code::invalid_argument,
          "hooks cannot confine an agent's own tools; --confine holds only for those of --mcp"};
    }
    connection_.state_dir = with_defaults({}).state_dir;
    if (is_for_project_) {
      connection_.project = globals.choice.workspace
                                ? resolve_path(*globals.choice.workspace, ".")
                                : agents::workspace_around(std::filesystem::current_path());
    }
  }

  agents::Connection connection_;
  bool is_for_project_ = false;
};

class HookCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"hook",
            "Record one event of an agent's; setup makes its hooks call this",
            "AGENT [EVENT]",
            1,
            2,
            "  envhost hook claude < payload.json"};
  }

  int run(Invocation& invocation, const Words& words) override {
    constexpr int exit_holds_call_back = 2;
    const agents::Agent& agent = agents::agent_named(words[0]);
    const std::string event = words.size() > 1 ? words[1] : "";
    bool is_before =
        !event.empty() && agents::event_named(agent, event).moment == wire::Moment::before;
    try {
      const std::string text = read_all(STDIN_FILENO, largest_payload);
      const agents::Payload payload = agents::read_payload(agent, event, text);
      is_before = payload.event.moment == wire::Moment::before;
      const std::optional<std::filesystem::path> run = socket_of_run();
      print_json(agents::reply_to(payload, !payload.activity ? ""
                                           : run             ? ask_run(*run, agent, event, text)
                                                 : record(invocation.globals(), payload)));
      return 0;
    } catch (...) {
      std::string message = "envhost: " + printable(current_error().what());
      if (is_before) {
        message +=
            ". No checkpoint could be taken, so this call was held back. The user can remove the "
            "cause, or run `envhost setup " +
            words[0] + " --remove`";
      }
      if (is_before && agent.name == "copilot") {
        print_json({{"permissionDecision", "deny"}, {"permissionDecisionReason", message}});
      }
      write_all(STDERR_FILENO, message + '\n');
      // After other events, 2 would erase a prompt or make the agent go on.
      return is_before ? exit_holds_call_back : 1;
    }
  }

 private:
  static std::string record(const Globals& globals, const agents::Payload& payload) {
    // The payload's folder follows the agent's `cd`, which may lead into another repository.
    std::string folder = payload.folder;
    if (payload.agent->name == "claude" || payload.agent->name == "gemini") {
      folder =
          variable(payload.agent->name == "claude" ? "CLAUDE_PROJECT_DIR" : "GEMINI_PROJECT_DIR")
              .value_or(folder);
    }
    PipelineChoice choice = globals.choice;
    choice.workspace = choice.workspace ? resolve_path(*choice.workspace, ".")
                                        : agents::workspace_around(
                                              resolve_path(folder.empty() ? "." : folder, "."),
                                              payload.activity.value().conversation);
    return agents::ask_resident(choice, globals.session, payload.activity.value(),
                                payload.event.tells_model);
  }
};

}  // namespace

void add_agent_commands(Commands& commands) { add<SetupCommand, HookCommand>(commands); }

}  // namespace envhost::host::cli
