// One run of the program: its global options, its environment and its cancellation.
#pragma once

#include <atomic>
#include <mutex>

#include "host/cli/signal_watch.hpp"
#include "host/core/environment.hpp"

namespace envhost::host::cli {

struct Globals {
  std::vector<std::string> arguments;  // all of them, to pass on to the server program
  PipelineChoice choice;
  std::string session = "default";
  bool is_session_given = false;
  std::optional<std::string> server;
  std::optional<std::string> environment;
  bool json = false;
};

constexpr int exit_code_after(int signal) { return 128 + signal; }

// All of a request but its operation and arguments.
struct Extras {
  Context context{};
  Source* input = nullptr;
  Sink* output = nullptr;  // without one, progress still shows on a terminal
};

class Invocation {
 public:
  explicit Invocation(Globals globals) : globals_{std::move(globals)} {}

  [[nodiscard]] const Globals& globals() const { return globals_; }
  // Loaded and opened at first use, which must be on the main thread.
  const Pipeline& pipeline();
  Environment& environment();

  // From the first call on, SIGINT, SIGTERM and SIGHUP cancel; one more ends the program at once.
  Result call(std::string_view operation, json::object arguments, Extras extras = {});

  template <class Operation>
  typename Operation::Result call(Operation request, Extras extras = {}) {
    return from_object<typename Operation::Result>(
        call(Operation::about.name, to_object(request), std::move(extras)).object());
  }

  // Prints the whole result under --json, and otherwise what `in_words` makes of it.
  template <class Operation, class Words>
  void show(Operation request, Extras extras, const Words& in_words) {
    const Result result = call(Operation::about.name, to_object(request), std::move(extras));
    print_result(result, in_words(from_object<typename Operation::Result>(result.object())));
  }

  void cancel() const { cancel_.raise(); }
  // The signal that cancelled the calls, or 0.
  [[nodiscard]] int cancelling_signal() const { return cancelling_signal_; }

  // While this lives, `handler` gets those three signals first. It returns true to keep one.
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
  void watch_signals();
  void on_signal(int signal);
  void print_result(const Result& result, std::string_view in_words) const;

  Globals globals_;
  std::optional<Pipeline> pipeline_;
  std::optional<Environment> environment_;
  Flag cancel_;
  std::atomic<int> cancelling_signal_ = 0;
  std::mutex interceptor_mutex_;
  std::function<bool(int)> interceptor_;
  std::optional<SignalWatch> signals_;
};

}  // namespace envhost::host::cli
