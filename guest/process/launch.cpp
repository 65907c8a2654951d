#include "guest/process/launch.hpp"

#include "guest/session.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t longest_command = limits::mib;
// Linux takes no argument of 128 KiB or more.
constexpr std::size_t longest_argument = (128 * limits::kib) - 1;

void check_has_no_zero(const std::string& text, const char* what) {
  if (text.find('\0') != std::string::npos) {
    throw Error{Code::invalid_argument,
                std::string{what} + " holds a zero byte, which no process can be given"};
  }
}

// A longer text goes in several arguments, and the shell joins them again.
std::vector<std::string> shell_argv(const std::string& shell, const std::string& text) {
  if (text.size() < longest_argument) {
    // The shell would take text that starts with a sign for an option.
    return {shell, "-c", text.starts_with('-') || text.starts_with('+') ? ' ' + text : text};
  }
  std::vector<std::string> argv{shell, "-c", "eval \"set --; ", shell};
  for (std::size_t at = 0; at < text.size(); at += longest_argument) {
    argv.push_back(text.substr(at, longest_argument));
    argv[2] += "${" + std::to_string(argv.size() - 4) + '}';
  }
  argv[2] += '"';
  return argv;
}

std::string environment_for(const CommandLine& line, const Scope& scope,
                            const std::string& directory) {
  // The first to name a variable wins.
  StringMap chosen = line.env;
  chosen.insert(scope.session.configured_env.begin(), scope.session.configured_env.end());
  chosen.emplace("PWD", directory);
  if (const User& user = scope.user; !user.is_own) {
    const std::string name = user.name.empty() ? std::to_string(user.uid) : user.name;
    chosen.insert({{"HOME", user.home.empty() ? "/tmp" : user.home}, {"USER", name}});
    chosen.emplace("LOGNAME", name);
  }
  std::string environment;
  const auto add = [&](const std::string& name, const std::string& value) {
    environment.append(name).append(1, '=').append(value).append(1, '\0');
  };
  for (const auto& [name, value] : chosen) {
    add(name, value);
  }
  for (const auto& [name, value] : scope.session.inherited_env) {
    if (!chosen.contains(name)) {
      add(name, value);
    }
  }
  return environment;
}

}  // namespace

void check_command_line(const CommandLine& line) {
  if (line.command.has_value() == line.argv.has_value()) {
    throw Error{Code::invalid_argument,
                "give either command (shell text) or argv (a program and its arguments)"};
  }
  if (line.command) {
    check_has_no_zero(*line.command, "the command");
    if (line.command->size() > longest_command) {
      throw Error{Code::too_large, "the command is over 1 MiB; write it to a file and run that"};
    }
  } else if (line.argv) {
    if (line.argv->empty()) {
      throw Error{Code::invalid_argument, "argv is empty; its first item is the program to run"};
    }
    for (const std::string& argument : *line.argv) {
      check_has_no_zero(argument, "an argument");
    }
  }
  for (const auto& [name, value] : line.env) {
    if (name.empty() || name.find('=') != std::string::npos) {
      throw Error{Code::invalid_argument, in_quotes(name) + " cannot name an environment variable"};
    }
    check_has_no_zero(name + value, "an environment variable");
  }
}

Launch plan_launch(const CommandLine& line, const Scope& scope) {
  check_command_line(line);
  Launch launch{.argv = line.command ? shell_argv(shell_for(scope), *line.command)
                                     : line.argv.value_or(std::vector<std::string>{}),
                .directory = directory_for(line, scope),
                .user = scope.user,
                .memory_bytes = scope.session.memory_bytes,
                .max_processes = scope.session.max_processes};
  launch.environment = environment_for(line, scope, launch.directory);
  return launch;
}

std::string directory_for(const CommandLine& line, const Scope& scope) {
  return scope.workspace().find_directory(line.cwd.value_or(".")).path;
}

const std::string& shell_for(const Scope& scope) {
  if (scope.session.shell.empty()) {
    throw Error{Code::unsupported,
                "this environment has no shell; give argv instead of command, or run `envhost exec "
                "-- PROGRAM ARG...`"};
  }
  return scope.session.shell;
}

}  // namespace envhost::guest
