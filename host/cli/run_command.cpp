// envhost run
#include <sys/file.h>
#include <termios.h>

#include <sstream>

#include "host/agents/agent_home.hpp"
#include "host/agents/project_guard.hpp"
#include "host/agents/successor.hpp"
#include "host/cli/command.hpp"
#include "host/cli/foreground_program.hpp"
#include "host/cli/fork_folder.hpp"
#include "host/cli/run_socket.hpp"
#include "host/cli/run_steps.hpp"
#include "host/core/folders.hpp"
#include "host/core/loader.hpp"
#include "host/core/log.hpp"
#include "host/core/printable.hpp"
#include "paths/real_path.hpp"

namespace envhost::host::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array terminal_variables{"TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR",
                                        "LANG", "LC_ALL",    "LC_CTYPE",     "TZ",
                                        "USER", "SHELL",     "EDITOR",       "VISUAL"};

// Leaves out the paths in `workspace`, which a fork has its own copies of.
void append(json::object& settings, const char* key, std::vector<std::string> items,
            const fs::path& workspace = {}) {
  std::erase_if(items, [&](const std::string& item) {
    return !workspace.empty() && lies_in(item, workspace.native());
  });
  json::array& list = settings.emplace(key, json::array{}).first->value().as_array();
  list.insert(list.end(), items.begin(), items.end());
}

// A folder in the state folder that is this run's alone, and that a later run of the program gets.
class Place {
 public:
  Place(const Pipeline& pipeline, std::string_view name) {
    for (int number = 1; ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; ++number) {
      if (lock_ && errno != EWOULDBLOCK) {
        throw system_failure("cannot lock " + in_quotes(path_.native()));
      }
      path_ = real_path(workspace_state_dir(pipeline)) / "runs" /
              (std::string{name} + '-' + std::to_string(number));
      fs::create_directories(path_);
      fs::permissions(path_, fs::perms::owner_all);
      lock_ = Fd::checked(::open(path_.c_str(), O_RDONLY | O_CLOEXEC),
                          "cannot open " + in_quotes(path_.native()));
    }
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Fd lock_;
};

// The files of a program that lies outside the workspace. An agent from npm or from an archive
// loads more from the folders beside its own.
std::vector<std::string> files_of_program(const std::string& name, const fs::path& workspace) {
  fs::path file = name;
  std::istringstream folders{name.find('/') == std::string::npos ? variable("PATH").value_or("")
                                                                 : ""};
  for (std::string folder; ::access(file.c_str(), X_OK) != 0 || !file.has_parent_path();
       file = fs::path{folder} / name) {
    if (!std::getline(folders, folder, ':')) {
      return {};
    }
  }
  const fs::path real = real_path(file = fs::absolute(file));
  if (lies_in(real.native(), workspace.native()) || lies_in(file.native(), workspace.native()) ||
      lies_in(real.native(), "/usr")) {
    return {};
  }
  for (fs::path above = real.parent_path(); !lies_in(workspace.native(), above.native());
       above = above.parent_path()) {
    if (above.filename() == "node_modules" || exists(above / "codex-package.json")) {
      return {file, above};
    }
  }
  return {file};
}

class RunCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"run",
            "Run an agent or any program confined, with every step undoable",
            "-- PROGRAM [ARGUMENT...]",
            1,
            any_number,
            "  envhost run -- claude\n  envhost --fork a run --allow example.com -- codex",
            /*passes_exit_code=*/true};
  }

  void declare(Options& options) override {
    options.value(
        "--allow", "RULE", [this](const std::string& rule) { rules_.push_back(rule); },
        "Reach this host, and not every public one");
    options.value(
        "--env", "NAME", [this](const std::string& name) { variables_.push_back(name); },
        "Pass on this variable too");
  }

  int run(Invocation& invocation, const Words& words) override {
    const fs::path top = choose_workspace(invocation);
    const fs::path here = fs::current_path();
    const fs::path cwd = lies_in(here.native(), top.native()) ? here : top;
    Pipeline pipeline = invocation.pipeline();
    const agents::Needs* needs = agents::needs_of(words[0]);
    agents::Wishes wishes = needs != nullptr ? agents::wishes_for(*needs) : agents::Wishes{};
    const Place place{pipeline, needs != nullptr ? needs->agent.name : "program"};
    const fs::path socket_file = place.path() / run_socket_name;
    RunSocket socket{socket_file};

    StartProcess start;
    start.argv = words.all;
    // Codex refuses a flag that is given twice.
    std::erase_if(wishes.arguments, [&](const std::string& flag) {
      return flag.starts_with("--") && std::ranges::count(words.all, flag) > 0;
    });
    start.argv->insert(start.argv->begin() + 1, wishes.arguments.begin(), wishes.arguments.end());
    start.cwd = cwd;
    json::object& sandbox = pipeline.stages.back().settings;
    append(sandbox, "read_only", {socket_file, fs::read_symlink("/proc/self/exe")}, top);
    append(sandbox, "read_only", files_of_program(words[0], top), top);
    append(sandbox, "inherit_env", {terminal_variables.begin(), terminal_variables.end()});
    append(sandbox, "inherit_env", variables_);
    append(sandbox, "inherit_env", wishes.variables);
    std::optional<agents::AgentHome> home;
    if (needs != nullptr) {
      start.env = home.emplace(*needs, place.path(), top, cwd).variables();
      append(sandbox, "read_write", {home->path()});
      append(sandbox, "read_only", home->shown(), top);
    }
    start.env[run_socket_variable] = socket_file;
    add_network(pipeline, invocation.globals().choice, wishes.rules);
    agents::ProjectGuard guard{real_path(pipeline.workspace), place.path().parent_path() / "guard"};
    if (guard.was_abandoned()) {
      review(guard, guard.set_aside());
    }
    invocation.use_pipeline(std::move(pipeline));

    RunSteps steps{invocation, joined_words(words.all), needs != nullptr};
    if (home) {
      link_folders(invocation, *needs, home->path());
    }
    guard.watch(cwd.lexically_relative(top));
    const agents::Successor successor{guard.lock(), [&] {
                                        const StringMap renamed = guard.set_aside();
                                        guard.finish();
                                        write_all(STDERR_FILENO, notice_of(renamed));
                                      }};
    std::optional<ForegroundProgram> program;
    try {
      program.emplace(invocation, std::move(start), socket_file);
    } catch (const Error&) {
      guard.finish();
      successor.dismiss();
      throw;
    }
    socket.serve(
        {.on_hook = [&](const agents::Payload& payload) { return steps.record(payload); },
         .on_stop =
             [&] {
               steps.pause();
               program->suspend();
               steps.resume();
             },
         .each_second =
             [&] { try_to(LogLevel::debug, [&] { home ? home->share_login() : void(); }); }});
    const int exit_code = program->attend();
    socket.close();
    program.reset();

    try_to(LogLevel::error, [&] { steps.finish(); });
    try_to(LogLevel::error, [&] { std::ignore = home && home->finish(); });
    try_to(LogLevel::error, [&] { review(guard, guard.set_aside()); });
    successor.dismiss();
    std::string text;
    try_to(LogLevel::error, [&] { text = steps.summary(fs::path{words[0]}.filename()); });
    try_to(LogLevel::debug, [&] { write_all(STDERR_FILENO, text); });
    return exit_code;
  }

 private:
  // No failure after the program's start may cost its exit code, or the rest of the clean-up.
  static void try_to(LogLevel level, const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      log(level, current_error().what());
    }
  }

  static std::string notice_of(const StringMap& renamed) {
    std::string text;
    for (const auto& [path, aside] : renamed) {
      text += "envhost: " + printable(path) +
              " changed during a run, and could start a program outside the sandbox. The new "
              "version is now " +
              printable(aside) + '\n';
    }
    return text;
  }

  // The files are renamed before the question, so that an interrupt leaves nothing in force.
  static void review(agents::ProjectGuard& guard, const StringMap& renamed) {
    std::string text = notice_of(renamed);
    const bool asks = !text.empty() && ::isatty(STDIN_FILENO) != 0 && ::isatty(STDERR_FILENO) != 0;
    if (asks) {
      ::tcflush(STDIN_FILENO, TCIFLUSH);
      text += "envhost: have you read that, and should it be used? [y/N] ";
    }
    try_to(LogLevel::debug, [&] { write_all(STDERR_FILENO, text); });
    if (std::array<char, 64> answer{}; asks &&
                                       ::read(STDIN_FILENO, answer.data(), answer.size()) > 0 &&
                                       std::tolower(answer[0]) == 'y') {
      guard.keep(renamed);
    }
    guard.finish();
  }

  static std::string joined_words(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) {
      line.append(line.empty() ? "" : " ").append(word);
    }
    return line;
  }

  // Returns the workspace's path as the program sees it.
  static fs::path choose_workspace(Invocation& invocation) {
    if (invocation.globals().server ||
        load_pipeline(invocation.globals().choice).backend_name() != "local") {
      throw Error{Code::unsupported,
                  "run confines a program on this machine; drop --server, or name a pipeline that "
                  "ends in \"local\" with --pipeline"};
    }
    PipelineChoice choice = with_fork_source(invocation.globals().choice);
    if (const std::optional<std::string>& name = invocation.globals().fork) {
      if (const ForkFolder fork{choice, *name}; !exists(fork.base_file())) {
        fork.make(invocation.globals(), {});
      }
    } else {
      choice.confines = true;
      invocation.use_pipeline(load_pipeline(choice));
    }
    // Hooks and transcripts name files by their paths.
    Pipeline pipeline = invocation.pipeline();
    pipeline.stages.back().settings["working_dir"] = choice.workspace.value().c_str();
    invocation.use_pipeline(std::move(pipeline));
    return choice.workspace.value();
  }

  // Rules in the settings take the place of "public", as those of --allow do.
  void add_network(Pipeline& pipeline, const PipelineChoice& choice,
                   const std::vector<std::string>& of_model) const {
    const json::value* shares = pipeline.stages.back().settings.if_contains("network");
    if (shares != nullptr && *shares == true && rules_.empty()) {
      return;
    }
    auto stage = std::ranges::find_if(pipeline.stages, [](const Stage& one) {
      return one.plugin->name == std::string_view{"network"};
    });
    if (stage == pipeline.stages.end()) {
      const fs::path file = find_plugin("network", plugin_folders(choice));
      stage = pipeline.stages.insert(stage - 1, {&load_plugin(file), file, {}});
    }
    const bool is_open = rules_.empty() && !stage->settings.contains("allow") &&
                         (shares == nullptr || *shares == true);
    append(stage->settings, "allow", is_open ? std::vector<std::string>{"public"} : rules_);
    append(stage->settings, "allow", of_model);
  }

  // The home folder inside is new and empty, so nothing can have been planted in it.
  static void link_folders(Invocation& invocation, const agents::Needs& needs,
                           const fs::path& home) {
    for (const std::string& folder : needs.linked) {
      ExecuteCommand request;
      request.argv = {
          "/bin/sh", "-c",          R"(/bin/mkdir -p "$HOME/$2" && /bin/ln -sT "$1" "$HOME/$3")",
          "sh",      home / folder, fs::path{folder}.parent_path(),
          folder};
      const Result result =
          invocation.environment().call_directly(Call{}.nested(request), Depth::backend);
      if (const std::string_view problem = text_at(result.object(), "stderr"); !problem.empty()) {
        throw Error{Code::conflict, "cannot give the agent its folder: " + std::string{problem}};
      }
    }
  }

  std::vector<std::string> rules_;
  std::vector<std::string> variables_;
};

}  // namespace

void add_run_command(Commands& commands) { add<RunCommand>(commands); }

}  // namespace envhost::host::cli
