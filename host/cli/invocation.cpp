#include "host/cli/invocation.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <envhost/variable.hpp>
#include <thread>

#include "host/cli/console.hpp"
#include "host/cli/fork_folder.hpp"
#include "host/cli/history_text.hpp"
#include "host/core/folders.hpp"
#include "host/core/loader.hpp"
#include "host/core/printable.hpp"
#include "host/core/secrets.hpp"
#include "host/core/validator.hpp"
#include "http/loopback.hpp"

namespace envhost::host::cli {
namespace {

void refuse_local_options(const Globals& globals, const std::string& remedy) {
  for (const auto& [option, is_given] :
       {std::pair{"--workspace", globals.choice.workspace.has_value()},
        {"--pipeline", globals.choice.name.has_value()},
        {"--confine", globals.choice.confines},
        {"--fork", globals.fork.has_value()},
        {"--session", globals.is_session_given}}) {
    if (is_given) {
      throw Error{Code::invalid_argument, std::string{option} +
                                              " does not apply to a served environment, which has "
                                              "its own; drop it, or " +
                                              remedy};
    }
  }
}

// The pipeline for --server, which is the remote backend alone.
Pipeline served_pipeline(const Globals& globals) {
  const std::string url = globals.server.value_or("");
  json::object settings{{"url", url}, {"environment", globals.environment.value_or("")}};
  // This machine's token is a key to this machine, so it is sent to no other.
  if (!variable("ENVHOST_TOKEN") && http_client::is_loopback(url)) {
    if (const auto token = find_token(globals.choice)) {
      settings["token"] = token->secret;
    }
  }
  const std::filesystem::path file = find_plugin("remote", plugin_folders(globals.choice));
  return {.stages = {{.plugin = &load_plugin(file), .file = file, .settings = std::move(settings)}},
          .installation = with_defaults(globals.choice.installation),
          .secret_variables = own_secret_variables()};
}

bool has_history(const Pipeline& pipeline) {
  try {
    const Result result = Environment{pipeline, {}}.call({.operation = ListSessions::about.name});
    return !from_object<ListSessions::Result>(result.object()).sessions.empty();
  } catch (const Error&) {
    return false;  // the command itself will say what is wrong
  }
}

}  // namespace

void resolve_server_options(Globals& globals, std::string_view command) {
  if (globals.fork && (command == "serve" || command == "conformance" || command == "hook")) {
    throw Error{Code::invalid_argument,
                std::string{command} + " does not work in a fork; drop --fork"};
  }
  if (command == "hook") {
    return;  // the agent's files are on this machine, whatever its shell's variables say
  }
  // serve ignores the clients' variables, which may well be set in the shell that starts it.
  if (command == "serve") {
    if (globals.server || globals.environment) {
      throw Error{Code::invalid_argument,
                  "--server and --environment are for a server's clients; serve takes --listen"};
    }
    return;
  }
  const char* remedy = globals.server ? "drop --server" : "unset ENVHOST_SERVER";
  const std::string chooser = globals.environment ? "--environment" : "ENVHOST_ENVIRONMENT";
  if (!globals.server) {
    globals.server = variable("ENVHOST_SERVER");
  }
  if (!globals.environment) {
    globals.environment = variable("ENVHOST_ENVIRONMENT");
  }
  // Without this check, a command that was meant for a served environment would run locally.
  if (globals.environment && !globals.server) {
    throw Error{Code::invalid_argument,
                chooser + " needs a server; give --server URL or set ENVHOST_SERVER"};
  }
  if (globals.server) {
    refuse_local_options(globals, remedy);
    globals.environment = globals.environment.value_or("default");
  }
}

struct SignalWatch::State {
  void listen() {
    signals.async_wait([this](const boost::system::error_code& problem, int signal) {
      if (!problem) {
        handler(signal);
        listen();
      }
    });
  }

  boost::asio::io_context events{1};
  boost::asio::signal_set signals{events};
  std::function<void(int)> handler;
  std::jthread thread;
};

SignalWatch::SignalWatch(const std::vector<int>& signals, std::function<void(int)> handler)
    : state_{std::make_unique<State>()} {
  state_->handler = std::move(handler);
  for (const int signal : signals) {
    struct sigaction now{};
    if (::sigaction(signal, nullptr, &now) != 0 || now.sa_handler != SIG_IGN) {
      state_->signals.add(signal);
    }
  }
  state_->listen();
  state_->thread = std::jthread{[state = state_.get()] { state->events.run(); }};
}

SignalWatch::~SignalWatch() { state_->events.stop(); }

const Pipeline& Invocation::pipeline() {
  if (!pipeline_ && globals_.fork) {
    const ForkFolder fork{with_fork_source(globals_.choice), *globals_.fork};
    fork_lock_ = fork.lock(/*is_alone=*/false);
    pipeline_ = fork.pipeline();
  }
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

std::filesystem::path Invocation::find_workspace_above() {
  namespace fs = std::filesystem;
  if (globals_.server || pipeline().workspace_is_chosen || !pipeline().workspace_is_folder ||
      pipeline().workspace != fs::current_path()) {
    return {};
  }
  const fs::path here = pipeline().workspace;
  Pipeline candidate = pipeline();
  // A repository of its own is never part of the workspace around it by accident.
  for (fs::path folder = here;
       folder.has_relative_path() && ::access((folder / ".git/HEAD").c_str(), F_OK) != 0;) {
    candidate.workspace = folder = folder.parent_path();
    if (!fs::exists(workspace_state_dir(candidate))) {
      continue;
    }
    if (fs::exists(workspace_state_dir(pipeline())) && has_history(pipeline())) {
      break;
    }
    PipelineChoice choice = globals_.choice;
    choice.workspace = folder;
    if (Pipeline above = load_pipeline(choice); has_history(above)) {
      pipeline_ = std::move(above);
      write_all(STDERR_FILENO, "envhost: the workspace is " + printable(folder.native()) + '\n');
      return here.lexically_relative(folder);
    }
  }
  return {};
}

void Invocation::require_checkpoints() {
  if (environment().find(ListCheckpoints::about.name) == nullptr) {
    throw Error{Code::unsupported,
                "this pipeline keeps no checkpoints; add \"checkpoint\" before the backend in the "
                "settings, as in pipeline = [\"checkpoint\", \"local\"]"};
  }
}

bool Invocation::takes_argument(std::string_view operation, std::string_view name) {
  const Description* found = environment().find(operation);
  return found != nullptr && object_at(found->input_schema, "properties").contains(name);
}

// Without checkpoints, nothing is refused and there is nothing to force.
json::object Invocation::with_force(std::string_view operation, json::object arguments,
                                    bool force) {
  if (force && takes_argument(operation, force_argument)) {
    arguments[force_argument] = true;
  }
  return arguments;
}

Result Invocation::call(std::string_view operation, json::object arguments, CallOptions options) {
  // Invalid UTF-8 is refused, since repaired text would name another file or run another command.
  if (!utf8::is_valid(json::serialize(arguments))) {
    throw Error{Code::invalid_argument,
                "an argument is not UTF-8; let a shell command make such bytes, with printf"};
  }
  Environment& opened = environment();
  watch_signals();
  ProgressBar bar{options.output};
  Result result = opened.call({.operation = operation,
                               .arguments = std::move(arguments),
                               .context = std::move(options.context),
                               .input = options.input,
                               .output = ProgressBar::is_visible() ? &bar : options.output,
                               .cancel_fd = cancel_.fd()});
  if (!globals_.json) {
    warn_of_replacement(result.object());
  }
  return result;
}

void Invocation::print_result(const Result& result, std::string_view text) const {
  if (globals_.json) {
    print_json(result.object());
  } else {
    print(printable(text) + '\n');
    warn_of_losses(result.object());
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
