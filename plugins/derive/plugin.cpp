// The layer that the host puts above a backend that runs commands, to answer what that does not.
#include <envhost/operations/processes.hpp>
#include <set>

#include "shell_guest.hpp"
#include "wire/guest_operations.hpp"

namespace envhost::derive {
namespace {

using Names = std::set<std::string, std::less<>>;

// Starts the id of a watch that the guest made in place of a backend that has watches too.
constexpr std::string_view guests_mark = "derived-";

// What takes the id of a command, process or watch must be answered by whoever made that.
std::string_view leader_of(std::string_view operation) {
  static const std::map<std::string_view, std::string_view> leaders{
      {SignalCommand::about.name, ExecuteCommand::about.name},
      {ProcessStatus::about.name, StartProcess::about.name},
      {ProcessOutput::about.name, StartProcess::about.name},
      {WriteToProcess::about.name, StartProcess::about.name},
      {TerminateProcess::about.name, StartProcess::about.name},
      {ListProcesses::about.name, StartProcess::about.name},
      {ResizeProcess::about.name, StartProcess::about.name},
      {WatchEvents::about.name, StartWatch::about.name},
      {StopWatch::about.name, StartWatch::about.name}};
  const auto found = leaders.find(operation);
  return found != leaders.end() ? found->second : operation;
}

class Derive final : public Middleware {
 public:
  using Settings = derive::Settings;

  explicit Derive(const Setup& given)
      : Middleware{given}, guest_{given, from_object<Settings>(given.settings)} {
    const Describe::Result backend = describe_next();
    for (const Description& operation : backend.operations) {
      if (operation.name != ExecuteCommand::about.name ||
          operation.audience != Audience::internal) {
        backends_own_.insert(operation.name);
      }
    }
    const bool backend_enforces = backend.traits.value_or(Traits{}).enforces_denied_paths;
    Call describe{.operation = Describe::about.name, .changes_workspace = false};
    auto standard = from_object<Describe::Result>(guest_.dispatch(describe).object());
    for (Description& operation : standard.operations) {
      standard_.insert(operation.name);
      if (operation.touches_files && !backend_enforces) {
        enforced_by_guest_.insert(operation.name);
      }
      if (is_derived(operation.name)) {
        declare(std::move(operation));
      }
    }
  }

  Result call(Call& call) override {
    if (!standard_.contains(call.operation)) {
      return next(call);
    }
    if (call.operation == Prepare::about.name) {
      return prepare(call);
    }
    if (call.operation == EnvironmentStatus::about.name && is_derived(call.operation)) {
      return report_status(call);
    }
    if (is_derived(call.operation)) {
      return guest_.dispatch(call);
    }
    if (needs_guest(call)) {
      return stand_in(call);
    }
    if (call.operation == StopEnvironment::about.name) {
      guest_.dispatch(call);
    }
    follow_working_directory(call);
    Result result = next(call);
    if (call.operation == StartEnvironment::about.name) {
      resume_guest(call);
    }
    if (call.operation == EnvironmentStatus::about.name && has_changed_directory()) {
      result.edit()["workingDirectory"] = guest_.state().working_directory;
    }
    return result;
  }

  void close(Closing how) override { guest_.close(how); }

 private:
  // The guest keeps the working directory for both.
  [[nodiscard]] bool is_derived(std::string_view operation) const {
    return operation == ChangeDirectory::about.name ||
           !backends_own_.contains(leader_of(operation));
  }

  void declare_traits(Traits& traits) const override {
    traits.complete = true;
    traits.enforces_denied_paths = true;
  }

  // Under denied paths, the guest answers in place of a backend that would not enforce them.
  [[nodiscard]] bool needs_guest(const Call& call) const {
    if (takes_watch(call)) {
      return text_at(call.arguments.object(), "watchId").starts_with(guests_mark);
    }
    return enforced_by_guest_.contains(call.operation) && call.known_context().denied_paths;
  }

  static bool takes_watch(const Call& call) {
    return call.operation == WatchEvents::about.name || call.operation == StopWatch::about.name;
  }

  // Has the guest answer one of the backend's own operations.
  Result stand_in(Call& call) {
    if (call.operation == StartWatch::about.name) {
      auto watch = from_object<StartWatch::Result>(guest_.dispatch(call).object());
      watch.watch_id.insert(0, guests_mark);
      return to_object(watch);
    }
    if (takes_watch(call)) {
      const std::string id{text_at(call.arguments.object(), "watchId").substr(guests_mark.size())};
      call.arguments.edit()["watchId"] = id;
    }
    return guest_.dispatch(call);
  }

  [[nodiscard]] bool has_changed_directory() const {
    const EnvironmentState state = guest_.state();
    return state.working_directory != state.workspace;
  }

  // The backend knows nothing of change_directory.
  void follow_working_directory(Call& call) const {
    if (!has_changed_directory()) {
      return;
    }
    const EnvironmentState state = guest_.state();
    json::object arguments = call.arguments.object();
    const bool runs =
        call.operation == ExecuteCommand::about.name || call.operation == StartProcess::about.name;
    const bool has_default_path = call.operation == ListFiles::about.name ||
                                  call.operation == FindFiles::about.name ||
                                  call.operation == SearchFiles::about.name;
    if ((runs && !arguments.contains("shellId")) || has_default_path) {
      arguments.emplace(runs ? "cwd" : "path", ".");
    }
    for (const std::string_view key : {"cwd", "path", "destination"}) {
      if (const std::string_view path = text_at(arguments, key);
          !path.empty() && !path.starts_with('/')) {
        arguments[key] = state.working_directory + (path == "." ? "" : '/' + std::string{path});
      }
    }
    call.arguments = std::move(arguments);
  }

  // The guest waits for its first use, unless every command needs it.
  Result prepare(Call& call) {
    try {
      next(call);
    } catch (const Error& error) {
      if (error.code() != Code::unsupported) {
        throw;
      }
    }
    return is_derived(ExecuteCommand::about.name) ? guest_.dispatch(call) : Result{json::object{}};
  }

  // A backend that takes users' commands itself is of use even where the guest cannot run.
  Result report_status(Call& call) {
    auto state = from_object<EnvironmentState>(guest_.dispatch(call).object());
    if (!is_derived(ExecuteCommand::about.name) && guest_.is_impossible()) {
      state.status = Status::connected;
    }
    return to_object(state);
  }

  void resume_guest(Call& call) {
    try {
      guest_.dispatch(call);
    } catch (const Error&) {
      call.throw_if_cancelled();  // a derived operation will say what is wrong
    }
  }

  ShellGuest guest_;
  Names backends_own_;
  Names standard_;
  Names enforced_by_guest_;
};

}  // namespace
}  // namespace envhost::derive

ENVHOST_PLUGIN(envhost::derive::Derive, "derive", ENVHOST_VERSION,
               "Completes a backend that only runs commands. The host adds it where it is needed.")
