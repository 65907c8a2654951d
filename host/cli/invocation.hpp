// One run of the program: its global options, its environment and its cancellation.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "host/core/environment.hpp"

namespace envhost::host::cli {

// Handles signals on a thread of its own, so that the handler need not be async-signal-safe.
class SignalWatch {
 public:
  // A signal that is already ignored, as under nohup, stays ignored. `handler` must not throw.
  SignalWatch(const std::vector<int>& signals, std::function<void(int)> handler);
  ~SignalWatch();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct Globals {
  std::vector<std::string> arguments;  // all of them, to pass on to the server program
  PipelineChoice choice;
  std::string session = "default";
  bool is_session_given = false;
  std::optional<std::string> server;
  std::optional<std::string> environment;
  std::optional<std::string> fork;
  bool json = false;
};

// Fills in the server and the environment from their variables. Throws Error if the options clash.
void resolve_server_options(Globals& globals, std::string_view command);

constexpr int exit_code_after(int signal) { return 128 + signal; }

// The parts of a request other than its operation and arguments.
struct CallOptions {
  Context context{};
  Source* input = nullptr;
  Sink* output = nullptr;  // without one, progress still shows on a terminal
};

class Invocation {
 public:
  explicit Invocation(Globals globals) : globals_{std::move(globals)} {}

  [[nodiscard]] const Globals& globals() const { return globals_; }
  // These are loaded and opened at first use, which must be on the main thread.
  const Pipeline& pipeline();
  Environment& environment();
  // Puts another in place of the chosen one. Call it before environment().
  void use_pipeline(Pipeline pipeline) { pipeline_ = std::move(pipeline); }

  // If the workspace is just the current folder and has no history, switches to the nearest folder
  // above that has one. Returns the path from there to here. Call it before environment().
  std::filesystem::path find_workspace_above();
  // Throws unsupported if the pipeline keeps no history.
  void require_checkpoints();

  // From the first call on, SIGINT, SIGTERM and SIGHUP cancel; one more ends the program at once.
  Result call(std::string_view operation, json::object arguments, CallOptions options = {});

  template <class Operation>
  typename Operation::Result call(Operation request, CallOptions options = {}) {
    return from_object<typename Operation::Result>(
        call(Operation::about.name, to_object(request), std::move(options)).object());
  }

  // The same for an internal operation, which no client may call.
  template <class Operation>
  typename Operation::Result call_internal(Operation request, Source* input = nullptr,
                                           Sink* output = nullptr) {
    watch_signals();
    Call call = Call{.cancel_fd = cancel_.fd()}.nested(std::move(request));
    call.input = input;
    call.output = output;
    return from_object<typename Operation::Result>(
        environment().call_directly(std::move(call), Depth::outermost).object());
  }

  // Prints the whole result under --json, and otherwise the text that `format` makes of it.
  template <class Operation, class Format>
  void show(Operation request, CallOptions options, const Format& format, bool force = false) {
    const Result result =
        call(Operation::about.name, with_force(Operation::about.name, to_object(request), force),
             std::move(options));
    print_result(result, format(from_object<typename Operation::Result>(result.object())));
  }

  // Whether some layer gives the operation an argument of that name.
  bool takes_argument(std::string_view operation, std::string_view name);

  void cancel() const { cancel_.raise(); }
  [[nodiscard]] int cancel_fd() const { return cancel_.fd(); }
  // The signal that cancelled the calls, or 0.
  [[nodiscard]] int cancelling_signal() const { return cancelling_signal_; }

  // While this lives, `handler` sees the cancelling signals first. It returns true to consume one.
  class Interception {
   public:
    Interception(Invocation& invocation, std::function<bool(int)> handler);
    Interception(const Interception&) = delete;
    Interception& operator=(const Interception&) = delete;
    ~Interception();

   private:
    Invocation* invocation_;
  };

  void cancel_for(int signal);

 private:
  json::object with_force(std::string_view operation, json::object arguments, bool force);
  void watch_signals();
  void on_signal(int signal);
  void print_result(const Result& result, std::string_view text) const;

  Globals globals_;
  Fd fork_lock_;
  std::optional<Pipeline> pipeline_;
  std::optional<Environment> environment_;
  Flag cancel_;
  std::atomic<int> cancelling_signal_ = 0;
  std::mutex interceptor_mutex_;
  std::function<bool(int)> interceptor_;
  std::optional<SignalWatch> signals_;
};

}  // namespace envhost::host::cli
