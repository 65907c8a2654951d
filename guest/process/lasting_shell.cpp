#include "guest/process/lasting_shell.hpp"

#include <sys/mman.h>

#include <csignal>
#include <envhost/streams.hpp>

#include "guest/guest_state.hpp"
#include "guest/process/keeper.hpp"
#include "guest/session.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::guest {
namespace {

static_assert(first_extra_fd == 7, "the scripts below name descriptors 7 and 8");

// SIGUSR2 makes the shell drop the rest of a command and keep its state. From inside a function,
// where `local` works and `break` does not reach, the only way out is to exit. In busybox `break`
// does reach, and `local` works under `command eval` too, so it keeps the first trap.
constexpr std::string_view prologue =
    "trap 'break 999' USR2; __leave() { break; }; for _ in 1; do __leave 2>/dev/null; "
    "trap '{ command local _ && exit 137; break 999; } 2>/dev/null' USR2; done; unset -f __leave\n"
    "command shopt -s expand_aliases 2>/dev/null\n";

// The script starts with an empty line because, after a syntax error, bash misreads a keyword that
// comes first. __last and __status serve `set -e`: eval itself must succeed whenever the shell
// would have gone on, as after `false && x`.
constexpr std::string_view before_command =
    "\n{ __status= __last=; case $- in *e*) __last='\n\n__status=$?';; esac; } 2>/dev/null; "
    "for _ in 1; do ";
constexpr std::string_view after_command =
    "\"$__last\"; done <&7 7<&- 8>&-; { command echo ${__status:-$?} >&8; } 2>/dev/null\n";
constexpr std::int64_t interrupt_ms = 500;
constexpr std::size_t most_input = 100 * limits::mib;

std::string script_for(const ExecuteCommand& request, const Scope& scope) {
  std::string text;
  if (request.cwd) {
    text += "cd " + shell_quoted(directory_for(request, scope)) + " && ";
  }
  for (const auto& [name, value] : request.env) {
    text.append("command export ").append(shell_quoted(name + '=' += value)).append(" && ");
  }
  std::string command = request.command.value_or("");
  for (const std::string& word : request.argv.value_or(std::vector<std::string>{})) {
    command += shell_quoted(word) + ' ';
  }
  // `command` keeps a syntax error from ending a POSIX shell.
  text += "command eval " + shell_quoted(' ' + command);
  return std::string{before_command}.append(text).append(after_command);
}

constexpr std::size_t most_shells = 256;
constexpr std::size_t longest_id = 256;

}  // namespace

LastingShell::LastingShell(const Scope& scope)
    : input_{Fd::checked(::memfd_create("stdin", MFD_CLOEXEC), "cannot start a shell")} {
  Launch launch = plan_launch({.argv = {{shell_for(scope)}}}, scope);
  Pipe script = Pipe::make();
  Pipe out = Pipe::make();
  Pipe err = Pipe::make();
  Pipe exit_codes = Pipe::make();
  launch.fds = {script.read.get(), out.write.get(), err.write.get(), input_.get(),
                exit_codes.write.get()};
  launch.background = true;
  write_all(script.write.get(), prologue);
  job_ = std::make_unique<Job>(scope.session.state.keepers, launch);
  job_->update();
  script_ = std::move(script.write);
  set_nonblocking(script_.get());
  exit_codes_ = std::move(exit_codes.read);
  output_ = std::make_unique<OutputPipes>(std::move(out.read), std::move(err.read));
}

LastingShell::~LastingShell() {
  try {
    if (!resume() && !job_->is_over()) {
      std::thread{[job = std::move(job_), output = std::move(output_)] {
        output->discard(*job);
      }}.detach();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): ~Job kills the children
  }
}

bool LastingShell::resume() {
  if (discarder_.joinable()) {
    stop_discarding_.raise();
    discarder_.join();
    stop_discarding_.lower();
  }
  return !job_->exit();
}

// Between commands, a thread drops what the shell's background children print.
void LastingShell::start_discarding() {
  discarder_ = std::thread{[this] { output_->discard(*job_, stop_discarding_.fd()); }};
}

// The shell shares this file and its offset, so each command gets new input with a real end.
void LastingShell::load_input(const ExecuteCommand& request, const Call& call) const {
  if (::ftruncate(input_.get(), 0) != 0 || ::lseek(input_.get(), 0, SEEK_SET) != 0) {
    throw system_failure("cannot pass stdin");
  }
  write_all(input_.get(), request.input);
  std::array<char, 16384> buffer;
  for (std::size_t total = 0, count = 0;
       call.input != nullptr && (count = call.input->read(buffer)) > 0; total += count) {
    if (total > most_input) {
      throw Error{Code::too_large, "stdin for a lasting shell is over 100 MiB; use a file"};
    }
    write_all(input_.get(), {buffer.data(), count});
  }
  ::lseek(input_.get(), 0, SEEK_SET);
}

ShellOutcome LastingShell::run(const ExecuteCommand& request, Scope& scope, Sink& sink) {
  std::optional<InputFeeder> script;
  // A timeout or signal must spare the processes that earlier commands left running.
  const std::vector<pid_t> earlier = job_->processes();
  std::set<pid_t> spared{earlier.begin(), earlier.end()};
  spared.erase(job_->pid());
  try {
    load_input(request, scope.call);
    script.emplace(script_.get(), script_for(request, scope), nullptr);
    const RunningCommands::Registration registration{
        scope.session.state.commands, scope.context.execution_id,
        [&](int signal) { signal_command(signal, spared); }};
    const Deadline deadline = request.timeout_ms > 0 ? after_ms(request.timeout_ms) : Deadline{};
    std::optional<ShellOutcome> outcome = follow(*script, sink, deadline, scope.call.cancel_fd);
    if (!outcome) {
      outcome = interrupt(spared, *script, sink);
    }
    script.reset();
    output_->drain(sink);
    if (job_->processes(spared).size() > (outcome->shell_ended ? 0 : 1)) {
      output_->drain_briefly(sink);
    }
    scope.call.throw_if_cancelled();
    if (!outcome->shell_ended) {
      start_discarding();
    }
    return *outcome;
  } catch (...) {
    if (script) {
      FunctionSink nowhere{[](Channel, std::string_view) {}};
      interrupt(spared, *script, nowhere);
    }
    start_discarding();
    throw;
  }
}

// Returns nothing if the deadline or a cancellation came before the command's end.
std::optional<ShellOutcome> LastingShell::follow(InputFeeder& script, Sink& sink, Deadline deadline,
                                                 int cancel_fd) {
  for (;;) {
    if (const std::optional<Exit>& exit = job_->exit()) {
      return ShellOutcome{.exit = *exit, .shell_ended = true};
    }
    std::array fds{output_->watch_out(),
                   output_->watch_err(),
                   script.watch(),
                   pollfd{exit_codes_.get(), POLLIN, 0},
                   pollfd{job_->report_fd(), POLLIN, 0},
                   pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, deadline);
    output_->pass_ready(fds, sink);
    if (fds[2].revents != 0) {
      script.step();
    }
    if (fds[3].revents != 0) {
      std::array<char, 16> line{};
      if (read_some(exit_codes_.get(), std::span{line}.first(line.size() - 1)) > 0) {
        return ShellOutcome{.exit = {static_cast<int>(std::strtol(line.data(), nullptr, 10))}};
      }
      exit_codes_.reset();
    }
    if (fds[4].revents != 0) {
      job_->update();
    } else if (fds[5].revents != 0 || (deadline && Clock::now() >= *deadline)) {
      return {};
    }
  }
}

void LastingShell::signal_command(int signal, const std::set<pid_t>& spared) const {
  for (const pid_t pid : job_->processes(spared)) {
    if (pid != job_->pid()) {
      ::kill(pid, signal);
    }
  }
}

// Ends the running command. The shell is killed too only if it does not return to its prompt.
ShellOutcome LastingShell::interrupt(const std::set<pid_t>& spared, InputFeeder& script,
                                     Sink& sink) {
  const Deadline deadline = after_ms(interrupt_ms);
  std::optional<ShellOutcome> outcome;
  while (!outcome) {
    if (!job_->exit()) {
      ::kill(job_->pid(), Clock::now() < deadline ? SIGUSR2 : SIGKILL);
    }
    signal_command(SIGKILL, spared);
    outcome = follow(script, sink, after_ms(20), -1);
  }
  signal_command(SIGKILL, spared);
  outcome->exit = {.code = 128 + SIGKILL, .timed_out = true};
  return *outcome;
}

std::shared_ptr<ShellTable::Slot> ShellTable::slot_for(const std::string& id, uid_t user) {
  if (id.size() > longest_id) {
    throw Error{Code::invalid_argument, "shellId is over 256 bytes"};
  }
  const std::lock_guard lock{mutex_};
  if (const auto found = slots_.find({id, user}); found != slots_.end()) {
    return found->second;
  }
  std::erase_if(slots_, [](const auto& entry) {
    return entry.second.use_count() == 1 && !entry.second->shell;
  });
  if (slots_.size() >= most_shells) {
    throw Error{Code::busy, std::to_string(most_shells) +
                                " lasting shells are open; reuse one, or run `exit` in some"};
  }
  return slots_[{id, user}] = std::make_shared<Slot>();
}

ShellOutcome ShellTable::run(const ExecuteCommand& request, Scope& scope, Sink& sink) {
  check_command_line(request);
  const std::shared_ptr<Slot> slot = slot_for(request.shell_id.value_or(""), scope.user.uid);
  const Deadline deadline = request.timeout_ms > 0 ? after_ms(request.timeout_ms) : Deadline{};
  std::unique_lock in_use{slot->in_use, std::defer_lock};
  while (!in_use.try_lock_for(std::chrono::milliseconds{20})) {
    scope.call.throw_if_cancelled();
    if (deadline && Clock::now() > *deadline) {
      throw Error{Code::busy,
                  "that shell ran another command for all of timeoutMs, so this one was not "
                  "started; wait for it, or use another shellId"};
    }
  }
  if (!slot->shell || !slot->shell->resume()) {
    slot->shell = std::make_unique<LastingShell>(scope);
  }
  ShellOutcome outcome = slot->shell->run(request, scope, sink);
  if (outcome.shell_ended) {
    slot->shell.reset();
  }
  return outcome;
}

}  // namespace envhost::guest
