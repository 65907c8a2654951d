// envhost exec
#include <charconv>
#include <cmath>
#include <envhost/operations/commands.hpp>
#include <envhost/variable.hpp>
#include <thread>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/history_text.hpp"
#include "host/core/printable.hpp"
#include "text/random_id.hpp"

namespace envhost::host::cli {
namespace {

constexpr int exit_timeout = 124;

std::int64_t milliseconds_of(const std::string& text) {
  double seconds = -1;
  const char* end = text.data() + text.size();
  const bool whole = std::from_chars(text.data(), end, seconds).ptr == end;
  if (!whole || std::isnan(seconds) || seconds < 0 || seconds * 1000 > limits::timeout_ms) {
    throw Error{Code::invalid_argument, "--timeout takes seconds, like 30 or 0.5, up to 30 days; " +
                                            in_quotes(text) + " is not that"};
  }
  return static_cast<std::int64_t>(std::ceil(seconds * 1000));
}

// Forwards the first signal to the command. The forwarding call runs on another thread, so that a
// second signal can still cancel when the backend hangs.
class SignalForwarder {
 public:
  SignalForwarder(Invocation& invocation, std::string target)
      : invocation_{&invocation},
        target_{std::move(target)},
        interception_{invocation, [this](int signal) { return take(signal); }} {}

 private:
  bool take(int signal) {
    if (sender_.joinable()) {
      return false;
    }
    sender_ = std::jthread{[this, signal] {
      try {
        invocation_->call(SignalCommand{.target = target_, .signal = std::to_string(signal)});
      } catch (const Error&) {
        invocation_->cancel_for(signal);  // the command has not started, or cannot be signalled
      }
    }};
    return true;
  }

  Invocation* invocation_;
  std::string target_;
  std::jthread sender_;
  Invocation::Interception interception_;
};

class Exec final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "exec",
            .summary = "Run a command, and exit with its code",
            .words = "'SHELL TEXT' | -- PROGRAM [ARG...]",
            .fewest_words = 1,
            .most_words = any_number,
            .examples =
                "  envhost exec 'make -j4 && make test'\n"
                "  envhost exec --timeout 2.5 --env CI=1 -- python3 -m pytest -x\n\n"
                "Exits with 124 after --timeout, and with 125 if envhost itself fails.",
            .passes_exit_code = true};
  }

  void declare(Options& options) override {
    request_.timeout_ms = 0;
    options.value(
        "--timeout", "SECONDS",
        [this](const std::string& text) { request_.timeout_ms = milliseconds_of(text); },
        "Then kill it and all it started (default: never)");
    options.text("--cwd", "DIR", request_.cwd, "Where to run it");
    options.value(
        "-e,--env", "NAME=VALUE", [this](const std::string& text) { add_variable(text); },
        "Set a variable; NAME alone passes on yours");
    options.text("--user", "NAME", context_.user, "Whom to run it as");
  }

  int run(Invocation& invocation, const Words& words) override {
    if (words.after_dashes) {
      request_.argv = words.all;
    } else if (words.size() == 1) {
      request_.command = words[0];
    } else {
      throw Error{Code::invalid_argument,
                  "put shell text in one pair of quotes, or -- before a program and its arguments"};
    }
    const bool as_json = invocation.globals().json;
    if (!as_json) {
      request_.max_output_bytes = 0;
    }
    StandardInput input;
    StandardStreams output;
    invocation.environment();
    const SignalForwarder forwarder{invocation, context_.execution_id};
    const Result answer = invocation.call(ExecuteCommand::about.name, to_object(request_),
                                          {context_, &input, as_json ? nullptr : &output});
    if (as_json) {
      print_json(answer.object());
    } else {
      warn_of_losses(answer.object());
    }
    const auto result = from_object<ExecuteCommand::Result>(answer.object());
    if (result.note && !as_json) {
      write_all(STDERR_FILENO, "envhost: " + printable(*result.note) + '\n');
    }
    return result.status == CommandStatus::timeout ? exit_timeout
                                                   : static_cast<int>(result.exit_code);
  }

 private:
  void add_variable(const std::string& text) {
    const std::size_t equals = text.find('=');
    const auto value =
        equals != std::string::npos ? text.substr(equals + 1) : variable(text.c_str());
    if (!value) {
      throw Error{Code::invalid_argument,
                  "--env: " + in_quotes(text) + " has no value here; write NAME=VALUE"};
    }
    request_.env[text.substr(0, equals)] = *value;
  }

  ExecuteCommand request_;
  Context context_{.execution_id = random_id(), .last_call = true};
};

}  // namespace

void add_exec_command(Commands& commands) { add<Exec>(commands); }

}  // namespace envhost::host::cli
