// envhost shell
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>
#include <envhost/variable.hpp>
#include <thread>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/core/log.hpp"

namespace envhost::host::cli {
namespace {

// Sends every key to the environment's terminal, even Ctrl-C. Does nothing if stdin is no terminal.
class RawTerminal {
 public:
  RawTerminal() : is_terminal_{::tcgetattr(STDIN_FILENO, &saved_) == 0} {
    termios raw = saved_;
    ::cfmakeraw(&raw);
    apply(raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() { restore(); }

  void restore() const { apply(saved_); }

 private:
  void apply(const termios& mode) const {
    if (is_terminal_) {
      ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
  }

  termios saved_{};
  bool is_terminal_;
};

template <class Request>
Request with_terminal_size(Request request) {
  winsize size{};
  const bool known =
      ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  request.rows = known ? std::min<std::int64_t>(size.ws_row, terminal_size.max) : 24;
  request.columns = known ? std::min<std::int64_t>(size.ws_col, terminal_size.max) : 80;
  return request;
}

// Makes a call that is expected to fail once the shell has ended.
template <class Operation>
void try_call(Invocation& invocation, Operation request, CallOptions options = {}) {
  try {
    invocation.call(std::move(request), std::move(options));
  } catch (const Error& error) {
    log(LogLevel::debug, error.what());
  }
}

void send_input(const std::stop_token& stop, Invocation& invocation, const std::string& id) {
  const std::stop_callback on_stop{stop, [&] { invocation.cancel(); }};
  FdSource input{STDIN_FILENO};
  WriteToProcess request{{id}};
  request.close = true;
  try_call(invocation, request, {.input = &input});
}

int show_output_until_exit(Invocation& invocation, const std::string& id,
                           const RawTerminal& terminal) {
  StandardStreams output;
  ProcessOutput request{{id}};
  request.raw = true;
  request.wait_ms = limits::wait_ms;
  for (std::int64_t dropped = 0;;) {
    const auto result = invocation.call(request, {.output = &output});
    dropped += result.dropped_bytes;
    if (!result.running && !result.has_more) {
      if (dropped > 0) {
        terminal.restore();
        log(LogLevel::warning,
            std::to_string(dropped) + " bytes of output were dropped before they were read");
      }
      return static_cast<int>(result.exit_code.value_or(exit_own_failure));
    }
    request.stdout_offset = result.stdout_offset;
    request.stderr_offset = result.stderr_offset;
  }
}

class Shell final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "shell",
            .summary = "Open an interactive terminal in the environment",
            .examples = "  envhost shell\n  envhost --pipeline scratch shell --cwd src",
            .passes_exit_code = true};
  }

  void declare(Options& options) override {
    options.text("--cwd", "DIR", start_.cwd, "Where to start");
    options.text("--user", "NAME", context_.user, "Whom to run it as");
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    start_.command = "if command -v bash >/dev/null 2>&1; then exec bash; else exec sh; fi";
    start_.env["TERM"] = variable("TERM").value_or("xterm");
    // A terminal can lose the end of piped input, and the shell would then wait for ever.
    start_.pty = ::isatty(STDIN_FILENO) != 0;
    start_.paced = true;
    const std::string id = invocation.call(with_terminal_size(start_), {context_}).process_id;

    const SignalWatch resizes{{SIGWINCH}, [&](int /*signal*/) {
                                try_call(invocation, with_terminal_size(ResizeProcess{{id}}));
                              }};
    const RawTerminal terminal;
    const Invocation::Interception before_ending{invocation, [&](int /*signal*/) {
                                                   terminal.restore();
                                                   return false;
                                                 }};
    const std::jthread typing{send_input, std::ref(invocation), id};
    return show_output_until_exit(invocation, id, terminal);
  }

 private:
  StartProcess start_;
  Context context_;
};

}  // namespace

void add_shell_command(Commands& commands) { add<Shell>(commands); }

}  // namespace envhost::host::cli
