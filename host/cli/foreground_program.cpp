#include "host/cli/foreground_program.hpp"

#include <csignal>
#include <envhost/operations/checkpoints.hpp>
#include <envhost/streams.hpp>
#include <thread>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/core/log.hpp"
#include "wire/foreground.hpp"

namespace envhost::host::cli {
namespace {

// After a signal to envhost, the program gets this long to save its work.
constexpr std::int64_t grace_ms = 10'000;
// What a program prints as it stops is still on its way here.
constexpr std::chrono::milliseconds last_output{100};

// Its steps come from hooks or from pauses, and not from these calls.
template <class Operation>
json::object without_step(Operation request) {
  json::object arguments = to_object(request);
  if (Operation::about.name == StartProcess::about.name ||
      Operation::about.name == WriteToProcess::about.name) {
    arguments[step_label_argument] = "";
  }
  return arguments;
}

}  // namespace

ForegroundProgram::ForegroundProgram(Invocation& invocation, StartProcess request,
                                     const std::string& socket)
    : invocation_{invocation} {
  request.argv.value().insert(request.argv.value().begin(),
                              {wire::confined_guest, "foreground", socket});
  request.pty = has_terminal_;
  request.paced = request.attended = true;
  // An agent would wait for the end of input that comes from a keyboard through a pipe.
  request.open_input = ::isatty(STDIN_FILENO) == 0;
  id_ = text_at(
      invocation.call(StartProcess::about.name, without_step(with_terminal_size(request))).object(),
      "processId");
  if (has_terminal_) {
    terminal_.emplace();
  }
}

template <class Operation>
void ForegroundProgram::try_call(Operation request, Source* input, int cancel_fd) {
  try {
    invocation_.environment().call({.operation = Operation::about.name,
                                    .arguments = without_step(std::move(request)),
                                    .input = input,
                                    .cancel_fd = cancel_fd});
  } catch (const Error& error) {
    log(LogLevel::debug, error.what());
  }
}

int ForegroundProgram::attend() {
  const SignalWatch resizes{
      {SIGWINCH}, [this](int /*signal*/) { try_call(with_terminal_size(ResizeProcess{{id_}})); }};
  std::vector<std::jthread> signallers;
  const Invocation::Interception passing_on{
      invocation_, [&](int signal) {
        // A second signal leaves no more time.
        TerminateProcess request{{id_}, std::to_string(signal), signallers.empty() ? grace_ms : 0};
        signallers.emplace_back([this, request] { try_call(request); });
        return true;
      }};
  const Flag ended;
  const std::jthread typing{[&] {
    FdSource input{STDIN_FILENO};
    if (has_terminal_ || ::isatty(STDIN_FILENO) == 0) {
      try_call(WriteToProcess{{id_}, "", false, /*close=*/true}, &input, ended.fd());
    }
  }};
  int exit_code = exit_own_failure;
  try {
    exit_code = show_output();
  } catch (...) {
    if (nobody_reads_stdout()) {
      exit_code = exit_code_after(SIGPIPE);
    } else {
      log(LogLevel::error, current_error().what());
    }
  }
  ended.raise();
  try_call(TerminateProcess{{id_}, "SIGHUP"});
  if (terminal_) {
    terminal_->restore();
  }
  return exit_code;
}

int ForegroundProgram::show_output() {
  StandardStreams output;
  ProcessOutput request{{id_}};
  request.raw = true;
  request.wait_ms = limits::wait_ms;
  for (;;) {
    const auto result =
        from_object<ProcessOutput::Result>(invocation_.environment()
                                               .call({.operation = ProcessOutput::about.name,
                                                      .arguments = to_object(request),
                                                      .output = &output})
                                               .object());
    if (!result.running && !result.has_more) {
      return static_cast<int>(result.exit_code.value_or(exit_own_failure));
    }
    request.stdout_offset = result.stdout_offset;
    request.stderr_offset = result.stderr_offset;
  }
}

void ForegroundProgram::suspend() {
  if (!terminal_) {
    return;
  }
  std::this_thread::sleep_for(last_output);
  terminal_->restore();
  // The rest of the job stops too, as it would at Ctrl-Z. Only raise() returns after the stop.
  const auto usual = std::signal(SIGTSTP, SIG_IGN);
  ::kill(0, SIGTSTP);
  std::ignore = std::signal(SIGTSTP, usual);
  std::ignore = std::raise(SIGTSTP);
  terminal_->make_raw();
  try_call(with_terminal_size(ResizeProcess{{id_}}));
}

}  // namespace envhost::host::cli
