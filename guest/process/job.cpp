#include "guest/process/job.hpp"

#include <sys/socket.h>

#include <csignal>

#include "guest/process/descendants.hpp"
#include "guest/process/fd_passing.hpp"
#include "guest/process/unattended.hpp"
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

// A text too long for one argument goes in several, and the shell joins them again.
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

std::string environment_for(const CommandLine& line, const Scope& scope, const Launch& launch) {
  // The first source that names a variable wins.
  StringMap chosen = line.env;
  chosen.insert(scope.session.configured_env.begin(), scope.session.configured_env.end());
  chosen.emplace("PWD", launch.directory);
  if (!launch.terminal) {
    chosen.insert(unattended_variables().begin(), unattended_variables().end());
  }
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

using Kind = KeeperReport::Kind;

std::string encode_request(const Launch& launch) {
  std::string strings = launch.directory + '\0';
  for (const std::string& argument : launch.argv) {
    strings.append(argument).append(1, '\0');
  }
  strings += launch.environment;
  const User& user = launch.user;
  const KeeperRequest request{.timeout_ms = launch.timeout_ms,
                              .memory_bytes = launch.memory_bytes,
                              .max_processes = launch.max_processes,
                              .group_count = static_cast<std::uint32_t>(user.groups.size()),
                              .argument_count = static_cast<std::uint32_t>(launch.argv.size()),
                              .string_bytes = static_cast<std::uint32_t>(strings.size()),
                              .uid = user.uid,
                              .gid = user.gid,
                              .switch_user = !user.is_own,
                              .terminal = launch.terminal,
                              .background = launch.background,
                              .timeout_covers_descendants = launch.timeout_covers_descendants};
  std::string bytes{reinterpret_cast<const char*>(&request), sizeof request};
  bytes.append(reinterpret_cast<const char*>(user.groups.data()),
               user.groups.size() * sizeof(gid_t));
  return bytes + strings;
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

Launch plan_launch(const CommandLine& line, const Scope& scope, bool has_terminal) {
  check_command_line(line);
  Launch launch{.argv = line.command ? shell_argv(shell_for(scope), *line.command)
                                     : line.argv.value_or(std::vector<std::string>{}),
                .directory = directory_for(line, scope),
                .user = scope.user,
                .memory_bytes = scope.session.memory_bytes,
                .max_processes = scope.session.max_processes,
                .terminal = has_terminal};
  launch.environment = environment_for(line, scope, launch);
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

Job::Job(KeeperPool& pool, const Launch& launch)
    : pool_{pool}, keeper_{pool.take()}, program_{launch.argv[0]}, directory_{launch.directory} {
  const std::string request = encode_request(launch);
  // An idle keeper may have been killed. It never saw the request then, so another keeper is tried.
  for (int tries = 0; !send_with_fds(keeper_.socket.get(), request, launch.fds); ++tries) {
    if (errno != EPIPE || tries > 32) {
      throw system_failure("cannot start a command");
    }
    keeper_ = pool.take();
  }
}

Job::~Job() {
  if (over_ && !keeper_ending_) {
    pool_.put_back(std::move(keeper_));
  }
}

void Job::update() {
  KeeperReport report{};
  if (::recv(keeper_.socket.get(), &report, sizeof report, MSG_WAITALL) != sizeof report) {
    // The keeper was killed. The guest's main thread kills the processes that it left behind.
    keeper_ending_ = true;
    over_ = true;
    exit_ = exit_.value_or(Exit{.code = 128 + SIGKILL});
    return;
  }
  over_ = report.empty;
  switch (report.kind) {
    case Kind::started:
      pid_ = report.value;
      break;
    case Kind::exited:
      exit_ = {.code = report.value, .timed_out = report.timed_out};
      break;
    case Kind::emptied:
      break;
    case Kind::cannot_execute:
      if (report.value == E2BIG) {
        throw Error{Code::too_large,
                    "the arguments and environment are more than the system takes; pass large "
                    "input through stdin or a file"};
      }
      exit_ = {.code = report.value == ENOENT ? 127 : 126,
               .exec_error = system_failure(program_, report.value).what()};
      break;
    case Kind::cannot_enter:
      throw system_failure("cannot run in " + in_quotes(directory_), report.value);
    case Kind::cannot_switch:
      throw system_failure("cannot switch to the call's user", report.value);
    case Kind::cannot_fork:
      throw system_failure("cannot start a process", report.value);
  }
}

std::vector<pid_t> Job::processes(const std::set<pid_t>& spared) const {
  // A keeper that has ended may have lost its pid to another process.
  return keeper_ending_ ? std::vector<pid_t>{} : descendants_of(keeper_.pid, spared);
}

void Job::signal(int signal) const {
  for (const pid_t pid : processes()) {
    ::kill(pid, signal);
  }
}

void Job::kill() const {
  keeper_ending_ = true;
  ::shutdown(keeper_.socket.get(), SHUT_WR);
}

void Job::kill_and_wait() {
  kill();
  while (!over_) {
    update();
  }
}

}  // namespace envhost::guest
