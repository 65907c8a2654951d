// envhost shell
#include <csignal>
#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>
#include <envhost/variable.hpp>
#include <thread>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/raw_terminal.hpp"
#include "host/cli/screen.hpp"
#include "host/core/log.hpp"

namespace envhost::host::cli {
namespace {

// Makes a call that is expected to fail once the shell has ended.
template <class Operation>
void try_call(Invocation& invocation, Operation request, CallOptions options = {}) {
  try {
    invocation.call(std::move(request), std::move(options));
  } catch (const Error& error) {
    log(LogLevel::debug, error.what());
  }
}

// Each Enter begins a step, and other keys begin none.
void send_keys(Invocation& invocation, const std::string& id, Screen& screen, const Flag& stop) {
  const auto send = [&](std::string_view keys, const std::string& label) {
    json::object arguments = to_object(WriteToProcess{{id}});
    arguments[step_label_argument] = label;
    BytesSource input{keys};
    // A streamed step could not be told from one whose input flows for hours.
    arguments["input"] = label.empty() ? "" : keys;
    invocation.call(WriteToProcess::about.name, arguments,
                    {.input = label.empty() ? &input : nullptr});
  };
  std::array<char, 4096> buffer{};
  std::string typed;
  for (;;) {
    std::array fds{pollfd{STDIN_FILENO, POLLIN, 0}, pollfd{stop.fd(), POLLIN, 0}};
    poll_until(fds, {});
    std::string_view keys{buffer.data(), fds[1].revents != 0 ? 0 : read_some(STDIN_FILENO, buffer)};
    if (keys.empty()) {
      return;
    }
    while (!keys.empty()) {
      const std::size_t enter = std::min(keys.find_first_of("\r\n"), keys.size());
      if (enter > 0) {
        send(keys.substr(0, enter), "");
        typed = std::isgraph(static_cast<unsigned char>(keys[enter - 1])) != 0
                    ? keys.substr(enter - 1, 1)
                    : "";
      }
      if (enter < keys.size()) {
        send(keys.substr(enter, 1), screen.line_ending_with(std::exchange(typed, {})));
      }
      keys.remove_prefix(std::min(keys.size(), enter + 1));
    }
  }
}

// `screen` is null unless each command is to be a step.
void send_input(const std::stop_token& stop, Invocation& invocation, const std::string& id,
                Screen* screen) {
  const Flag stopped;
  const std::stop_callback on_stop{stop, [&] {
                                     stopped.raise();
                                     invocation.cancel();
                                   }};
  FdSource input{STDIN_FILENO};
  try {
    if (screen != nullptr) {
      send_keys(invocation, id, *screen, stopped);
    }
  } catch (const Error& error) {
    log(stop.stop_requested() || error.code() == Code::invalid_argument ? LogLevel::debug
                                                                        : LogLevel::error,
        error.what());
  }
  WriteToProcess request{{id}};
  request.close = true;
  if (!stop.stop_requested()) {
    try_call(invocation, request, {.input = screen != nullptr ? nullptr : &input});
  }
}

int show_output_until_exit(Invocation& invocation, const std::string& id,
                           const RawTerminal& terminal, Sink& output) {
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
    json::object arguments = to_object(with_terminal_size(start_));
    const bool makes_steps =
        start_.pty && invocation.takes_argument(StartProcess::about.name, step_label_argument);
    if (makes_steps) {
      arguments[step_label_argument] = "envhost shell";
    }
    const std::string id{text_at(
        invocation.call(StartProcess::about.name, arguments, {context_}).object(), "processId")};

    const SignalWatch resizes{{SIGWINCH}, [&](int /*signal*/) {
                                try_call(invocation, with_terminal_size(ResizeProcess{{id}}));
                              }};
    const RawTerminal terminal;
    const Invocation::Interception before_ending{invocation, [&](int /*signal*/) {
                                                   terminal.restore();
                                                   return false;
                                                 }};
    Screen screen;
    StandardStreams plain;
    const std::jthread typing{send_input, std::ref(invocation), id,
                              makes_steps ? &screen : nullptr};
    return show_output_until_exit(invocation, id, terminal,
                                  makes_steps ? static_cast<Sink&>(screen) : plain);
  }

 private:
  StartProcess start_;
  Context context_;
};

}  // namespace

void add_shell_command(Commands& commands) { add<Shell>(commands); }

}  // namespace envhost::host::cli
