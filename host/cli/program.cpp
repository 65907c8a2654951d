#include "host/cli/program.hpp"

#include <CLI/CLI.hpp>
#include <csignal>

#include "host/cli/console.hpp"
#include "host/cli/outline.hpp"
#include "host/core/printable.hpp"
#include "host/core/spelling.hpp"

namespace envhost::host::cli {
namespace {

struct Parsed {
  Command* command = nullptr;  // null once help or the version has been printed
  Globals globals;
  Words words;
};

constexpr const char* overview_footer = R"(Examples:
  envhost exec 'git log --oneline | head -3'
  envhost --workspace ~/project read README.md --lines 20
  envhost undo
  envhost call search_files '{"pattern": "main"}'
  envhost -c envhost.toml mcp

Settings come from -c, else ENVHOST_CONFIG, else ~/.config/envhost/envhost.toml.
With none, commands run on this machine, in the current directory.
Run envhost COMMAND --help for a command's options.)";

constexpr const char* overview_usage = "envhost [OPTIONS] COMMAND";
constexpr const char* global_group = "Global options";

// CLI11 treats a bare "++" as its own syntax, so it is disguised. No real argument has a zero byte.
constexpr std::string_view hidden_pluses{"\0++", 3};

std::string unhidden(const std::string& word) { return word == hidden_pluses ? "++" : word; }

class AppOptions final : public Options {
 public:
  explicit AppOptions(CLI::App& app, const char* group = "Options") : app_{&app}, group_{group} {}

  void flag(const char* names, bool& into, const char* about) override {
    app_->add_flag_callback(names, [&into] { into = true; }, about)->group(group_);
  }

  void value(const char* names, const char* placeholder,
             std::function<void(const std::string&)> take, const char* about) override {
    const auto take_each = [take = std::move(take)](const CLI::results_t& values) {
      for (const std::string& given : values) {
        take(unhidden(given));
      }
      return true;
    };
    app_->add_option(names, take_each, std::string{about})
        ->type_name(placeholder)
        ->take_all()
        ->group(group_);
  }

 private:
  CLI::App* app_;
  const char* group_;
};

class UsageLine final : public CLI::Formatter {
 public:
  explicit UsageLine(std::string line) : line_{std::move(line)} {
    column_width(24);
    label("SUBCOMMAND", "COMMAND");
  }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: " + line_ + '\n';
  }

 private:
  std::string line_;
};

void declare_globals(CLI::App& app, Globals& globals) {
  AppOptions options{app, global_group};
  options.text("-c,--config", "FILE", globals.choice.settings_file, "The settings file");
  options.text("--pipeline", "NAME", globals.choice.name, "A named pipeline from the settings");
  options.text("--workspace", "DIR", globals.choice.workspace, "Work in this folder");
  options.flag("--confine", globals.choice.confines, "Keep commands from the rest of this machine");
  options.text("--fork", "NAME", globals.fork, "Work in that fork of the workspace, confined");
  options.value(
      "--session", "ID",
      [&globals](const std::string& given) {
        globals.session = given;
        globals.is_session_given = true;
      },
      "Names the checkpoint history (default: default)");
  options.text("--server", "URL", globals.server, "Work on an envhost serve");
  options.text("--environment", "ID", globals.environment,
               "Which of its environments (default: default)");
  options.flag("--json", globals.json, "Print results and errors as JSON");
}

std::string usage_line(const Usage& usage) {
  return std::string{"envhost "} + usage.name + " [OPTIONS]" + (*usage.words != '\0' ? " " : "") +
         usage.words;
}

void declare_command(CLI::App& app, Command& command, Globals& globals) {
  const Usage usage = command.usage();
  CLI::App& own = *app.add_subcommand(usage.name, usage.summary)->group("Commands");
  own.formatter(std::make_shared<UsageLine>(usage_line(usage)));
  own.footer(std::string{"Examples:\n"} + usage.examples);
  AppOptions options{own};
  command.declare(options);
  declare_globals(own, globals);
}

CommandOutline outline_of(const CLI::App& app, std::string usage) {
  CommandOutline command{app.get_name(), app.get_description(), std::move(usage), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    command.options.push_back(
        {.names = CLI::detail::split(option->get_name(false, true), ','),
         .placeholder = option->get_items_expected_max() > 0 ? option->get_type_name() : "",
         .about = option->get_description(),
         .is_global = option->get_group() == global_group || option == app.get_help_ptr()});
  }
  return command;
}

Outline outline_of(const CLI::App& app, const Commands& commands) {
  Outline outline{outline_of(app, overview_usage)};
  for (const auto& command : commands) {
    const Usage usage = command->usage();
    outline.commands.push_back(outline_of(*app.get_subcommand(usage.name), usage_line(usage)));
  }
  return outline;
}

// Positional arguments are read as leftovers, since CLI11 would split '[ -f x ]' like a list.
std::vector<std::string> words_of(const CLI::App& app) {
  std::vector<std::string> words;
  for (const std::string& word : app.remaining()) {
    const std::size_t dashes = word.find_first_not_of('-');
    if ((dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes]))) {
      Names names;
      for (const CLI::Option* option : app.get_options()) {
        names.push_back(option->get_name());
      }
      throw Error{Code::invalid_argument,
                  "there is no option " + in_quotes(word) +
                      suggestion(word.substr(0, word.find('=')), names,
                                 "put -- before words that start with a dash, or use")};
    }
    words.push_back(unhidden(word));
  }
  return words;
}

Command* chosen_command(const CLI::App& app, const Commands& commands) {
  const std::vector<CLI::App*> given = app.get_subcommands();
  const auto found = std::ranges::find_if(commands, [&](const auto& command) {
    return !given.empty() && given[0]->get_name() == command->usage().name;
  });
  return found != commands.end() ? found->get() : nullptr;
}

void refuse_unknown_command(const CLI::App& app, const Commands& commands, bool chosen) {
  Names names;
  for (const auto& command : commands) {
    names.emplace_back(command->usage().name);
  }
  if (const auto words = words_of(app); !words.empty()) {
    throw Error{Code::invalid_argument, "there is no command " + in_quotes(words[0]) +
                                            suggestion(words[0], names, "there are")};
  }
  if (!chosen) {
    throw Error{Code::invalid_argument,
                "give a command: " + joined(names) + "; envhost --help explains them"};
  }
}

// Throws Error, with `parsed` filled as far as parsing got.
void parse(std::vector<std::string> arguments, const Commands& commands, Parsed& parsed) {
  CLI::App app{"Runs commands and changes files for an agent, through a chain of plugins.",
               "envhost"};
  app.allow_extras()->require_subcommand(0, 1)->footer(overview_footer);
  app.formatter(std::make_shared<UsageLine>(overview_usage));
  app.set_version_flag("--version", "envhost " ENVHOST_VERSION);
  bool wants_manual = false;
  std::optional<std::string> shell;
  AppOptions options{app};
  options.flag("--manual", wants_manual, "Print the man page");
  options.text("--completion", "SHELL", shell, "Print the completion script for bash, zsh or fish");
  declare_globals(app, parsed.globals);
  const auto dashes = std::ranges::find(arguments, "--");
  const auto is_given = [&](std::string_view word) {
    return std::find(arguments.begin(), dashes, word) != dashes;
  };
  // Declaring every command would take longer than the rest of a hook's start.
  const bool needs_all = std::ranges::any_of(std::array{"-h", "--help", "--manual"}, is_given) ||
                         std::any_of(arguments.begin(), dashes, [](const std::string& word) {
                           return word.starts_with("--completion");
                         });
  for (const auto& command : commands) {
    if (needs_all || is_given(command->usage().name)) {
      declare_command(app, *command, parsed.globals);
    }
  }

  std::vector<std::string> reversed(std::make_reverse_iterator(dashes), arguments.rend());
  std::ranges::replace(reversed, "++", hidden_pluses);
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return;
  } catch (const CLI::ArgumentMismatch& error) {
    parsed.command = chosen_command(app, commands);
    const std::string message = error.what();  // "--lines: 1 required N missing"
    throw Error{Code::invalid_argument, message.substr(0, message.find(':')) + " needs a value"};
  } catch (const std::runtime_error& error) {
    parsed.command = chosen_command(app, commands);
    throw Error{Code::invalid_argument, error.what()};
  }

  if (wants_manual || shell) {
    const Outline outline = outline_of(app, commands);
    print(shell ? completion_script(outline, *shell) : manual_page(outline));
    return;
  }

  parsed.command = chosen_command(app, commands);
  refuse_unknown_command(app, commands, parsed.command != nullptr);
  const Usage usage = parsed.command->usage();
  Words& words = parsed.words;
  words.all = words_of(*app.get_subcommand(usage.name));
  words.before_dashes = words.size();
  if (dashes != arguments.end()) {
    words.after_dashes = words.all.empty();
    words.all.insert(words.all.end(), dashes + 1, arguments.end());
  }
  if (words.size() < usage.fewest_words || words.size() > usage.most_words) {
    throw Error{Code::invalid_argument, "usage: " + usage_line(usage)};
  }
  resolve_server_options(parsed.globals, usage.name);
}

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

// Opens /dev/null on each closed standard stream, or the next file opened would take its number.
void fill_closed_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      Fd{::open("/dev/null", O_RDWR)}.release();
    }
  }
}

void report(const Error& error, bool as_json, std::string_view hint = {}) {
  try {
    if (as_json) {
      print_json(error_object(error));
    } else {
      write_all(STDERR_FILENO, "envhost: " + printable(error.what(), "\n") + '\n');
      if (!hint.empty()) {
        write_all(STDERR_FILENO, "envhost: " + std::string{hint} + '\n');
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the exit code still tells
  }
}

int failure_code(const Parsed& parsed, int usual) {
  const bool passes = parsed.command != nullptr && parsed.command->usage().passes_exit_code;
  return passes ? exit_own_failure : usual;
}

int run_command(const Parsed& parsed) {
  Invocation invocation{parsed.globals};
  try {
    return parsed.command->run(invocation, parsed.words);
  } catch (...) {
    const Error error = current_error();
    if (const int signal = invocation.cancelling_signal(); signal != 0) {
      return exit_code_after(signal);
    }
    if (error.code() == Code::unavailable && nobody_reads_stdout()) {
      return exit_code_after(SIGPIPE);
    }
    report(error, parsed.globals.json, parsed.command->hint(error.code(), parsed.words));
    return failure_code(parsed, exit_failure);
  }
}

}  // namespace

int run(const Commands& commands, int argc, char** argv) {
  fill_closed_standard_streams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);

  Parsed parsed;
  parsed.globals.arguments.assign(argv + std::min(argc, 1), argv + argc);
  try {
    parse(parsed.globals.arguments, commands, parsed);
  } catch (...) {
    report(current_error(), parsed.globals.json);
    return failure_code(parsed, exit_usage);
  }
  return parsed.command != nullptr ? run_command(parsed) : 0;
}

}  // namespace envhost::host::cli
