#include "host/cli/invocation.hpp"

#include <csignal>

#include "host/cli/console.hpp"
#include "host/cli/progress_bar.hpp"
#include "host/cli/served_pipeline.hpp"
#include "host/core/printable.hpp"
#include "host/core/secrets.hpp"

namespace envhost::host::cli {

const Pipeline& Invocation::pipeline() {
  return pipeline_ ? *pipeline_
                   : pipeline_.emplace(globals_.server ? served_pipeline(globals_)
                                                       : load_pipeline(globals_.choice));
}

Environment& Invocation::environment() {
  if (environment_) {
    return *environment_;
  }
  hide_secret_variables(pipeline());
  return environment_.emplace(pipeline(), EnvironmentOptions{.session = globals_.session});
}

Result Invocation::call(std::string_view operation, json::object arguments, Extras extras) {
  // Repaired text would name another file or run another command.
  if (!utf8::is_valid(json::serialize(arguments))) {
    throw Error{Code::invalid_argument,
                "an argument is not UTF-8; let a shell command make such bytes, with printf"};
  }
  Environment& opened = environment();
  watch_signals();
  ProgressBar bar{extras.output};
  return opened.call({.operation = operation,
                      .arguments = std::move(arguments),
                      .context = std::move(extras.context),
                      .input = extras.input,
                      .output = ProgressBar::is_visible() ? &bar : extras.output,
                      .cancel_fd = cancel_.fd()});
}

void Invocation::print_result(const Result& result, std::string_view in_words) const {
  if (globals_.json) {
    print_json(result.object());
  } else {
    print(printable(in_words) + '\n');
  }
}

void Invocation::watch_signals() {
  if (!signals_) {
    signals_.emplace(std::vector{SIGINT, SIGTERM, SIGHUP},
                     [this](int signal) { on_signal(signal); });
  }
}

void Invocation::on_signal(int signal) {
  const std::scoped_lock lock{interceptor_mutex_};
  if (interceptor_ && interceptor_(signal)) {
    return;
  }
  // Cancelling did not help, perhaps because stdout is a pipe that nobody drains.
  if (cancelling_signal_ != 0) {
    ::_exit(exit_code_after(signal));
  }
  cancel_for(signal);
}

void Invocation::cancel_for(int signal) {
  cancelling_signal_ = signal;
  cancel();
}

Invocation::Interception::Interception(Invocation& invocation, std::function<bool(int)> handler)
    : invocation_{&invocation} {
  invocation.watch_signals();
  const std::scoped_lock lock{invocation.interceptor_mutex_};
  invocation.interceptor_ = std::move(handler);
}

Invocation::Interception::~Interception() {
  const std::scoped_lock lock{invocation_->interceptor_mutex_};
  invocation_->interceptor_ = nullptr;
}

}  // namespace envhost::host::cli
