// Adds the operations that a backend lacks, by running the guest through that backend's commands.

#include <envhost/operations/processes.hpp>
#include <envhost/stable_hash.hpp>
#include <set>

#include "command_transport.hpp"
#include "link/guest_backend.hpp"
#include "link/guest_installer.hpp"
#include "wire/guest_operations.hpp"

namespace envhost::derive {
namespace {

struct Settings : link::GuestSettings {
  std::string backend = "derived";

  void fields(auto& field) {
    GuestSettings::fields(field);
    field.optional("backend", backend, "The name of the backend beneath.");
  }
};

// The guest, as a backend of its own that is reached through another backend's commands.
class ShellGuest final : public link::GuestBackend {
 public:
  ShellGuest(const Setup& given, derive::Settings settings)
      : GuestBackend{without_next(given), settings.backend},
        backend_{given.next},
        settings_{std::move(settings)} {}

  using GuestBackend::state;

  // Whether the last start found that the guest cannot run there.
  [[nodiscard]] bool is_unsupported() const { return is_unsupported_; }

  // Call it before the first operation.
  void leave_status_to_backend() { emits_status_ = false; }

  void close(Closing how) override {
    end_guest();
    GuestBackend::close(how);
  }

 private:
  static Setup without_next(Setup given) {
    given.next = nullptr;
    return given;
  }

  Guest connect(const Call& call) override {
    is_unsupported_ = false;
    try {
      return open_stream(call.cancel_fd);
    } catch (const Error& error) {
      if (error.code() != Code::unsupported) {
        throw;
      }
      is_unsupported_ = true;
      throw Error{Code::unsupported, "nothing can be derived from the commands of the backend " +
                                         in_quotes(settings_.backend) + ": " + error.what()};
    }
  }

  Guest open_stream(int cancel_fd) {
    const Shell shell{*backend_, cancel_fd};
    const std::string path = link::install_guest(
        setup().guest_dir, [&](const std::string& script, std::string_view input) {
          return shell.run_on_bytes(script, input, cancel_fd);
        });
    const std::string& chosen = setup().workspace;
    const std::string workspace = chosen.starts_with('/') ? chosen
                                  : chosen.empty()        ? shell.first_directory()
                                                          : shell.first_directory() + '/' + chosen;
    wire::Configure configuration = settings_.configuration(workspace);
    configuration.beneath_workspace = false;
    configuration.place = shell.machine_name() + ':' + workspace;
    return {.transport = std::make_unique<CommandTransport>(
                shell, path, stable_hash(path + setup().environment_id), cancel_fd),
            .configuration = std::move(configuration)};
  }

  void before_stop() override { end_guest(); }
  [[nodiscard]] bool emits_status() const override { return emits_status_; }

  const envhost_layer* backend_;
  derive::Settings settings_;
  std::atomic<bool> is_unsupported_{false};
  bool emits_status_ = true;
};

using Names = std::set<std::string, std::less<>>;

// The prefix of a watch id that comes from the guest although the backend has watches too.
constexpr std::string_view guest_watch_prefix = "derived-";

// An operation that takes an id must go to the side that answers the operation which made the id.
std::string_view creator_of(std::string_view operation) {
  static const std::map<std::string_view, std::string_view> creators{
      {SignalCommand::about.name, ExecuteCommand::about.name},
      {ProcessStatus::about.name, StartProcess::about.name},
      {ProcessOutput::about.name, StartProcess::about.name},
      {WriteToProcess::about.name, StartProcess::about.name},
      {TerminateProcess::about.name, StartProcess::about.name},
      {ListProcesses::about.name, StartProcess::about.name},
      {ResizeProcess::about.name, StartProcess::about.name},
      {MeasureProcesses::about.name, StartProcess::about.name},
      {WatchEvents::about.name, StartWatch::about.name},
      {StopWatch::about.name, StartWatch::about.name}};
  const auto found = creators.find(operation);
  return found != creators.end() ? found->second : operation;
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
        backend_operations_.insert(operation.name);
      }
    }
    if (!is_derived(EnvironmentStatus::about.name)) {
      guest_.leave_status_to_backend();
    }
    const bool backend_enforces = backend.traits.value_or(Traits{}).enforces_denied_paths;
    Call describe{.operation = Describe::about.name, .changes_workspace = false};
    auto standard = from_object<Describe::Result>(guest_.dispatch(describe).object());
    guest_switches_users_ = standard.traits.value_or(Traits{}).switches_users;
    for (Description& operation : standard.operations) {
      standard_.insert(operation.name);
      if (operation.touches_files && !backend_enforces) {
        enforced_by_guest_.insert(operation.name);
      }
      // The guest knows nothing of the backend's own lasting shells.
      if (operation.name == StartProcess::about.name && !is_derived(ExecuteCommand::about.name)) {
        operation.input_schema.at("properties").as_object().erase("shellId");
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
      return answer_from_guest(call);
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
  // change_directory is always derived, since the guest keeps the backend's working directory too.
  [[nodiscard]] bool is_derived(std::string_view operation) const {
    return operation == ChangeDirectory::about.name ||
           !backend_operations_.contains(creator_of(operation));
  }

  void declare_traits(Traits& traits) const override {
    traits.complete = true;
    traits.enforces_denied_paths = true;
    traits.switches_users = traits.switches_users || guest_switches_users_;
  }

  // Under denied paths, the guest answers in place of a backend that would not enforce them.
  [[nodiscard]] bool needs_guest(const Call& call) const {
    if (takes_watch(call)) {
      return text_at(call.arguments.object(), "watchId").starts_with(guest_watch_prefix);
    }
    return enforced_by_guest_.contains(call.operation) && call.known_context().denied_paths;
  }

  static bool takes_watch(const Call& call) {
    return call.operation == WatchEvents::about.name || call.operation == StopWatch::about.name;
  }

  // Has the guest answer one of the backend's own operations.
  Result answer_from_guest(Call& call) {
    if (call.operation == StartWatch::about.name) {
      auto watch = from_object<StartWatch::Result>(guest_.dispatch(call).object());
      watch.watch_id.insert(0, guest_watch_prefix);
      return to_object(watch);
    }
    if (takes_watch(call)) {
      const std::string id{
          text_at(call.arguments.object(), "watchId").substr(guest_watch_prefix.size())};
      call.arguments.edit()["watchId"] = id;
    }
    return guest_.dispatch(call);
  }

  [[nodiscard]] bool has_changed_directory() const {
    const EnvironmentState state = guest_.state();
    return state.working_directory != state.workspace;
  }

  // Makes paths absolute, since the backend does not see change_directory.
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

  // The guest is not started before its first use, unless every command needs it.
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

  // A backend that runs users' commands itself is usable even where the guest cannot run.
  Result report_status(Call& call) {
    auto state = from_object<EnvironmentState>(guest_.dispatch(call).object());
    if (!is_derived(ExecuteCommand::about.name) && guest_.is_unsupported()) {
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
  Names backend_operations_;
  Names standard_;
  Names enforced_by_guest_;
  bool guest_switches_users_ = false;
};

}  // namespace
}  // namespace envhost::derive

ENVHOST_PLUGIN(envhost::derive::Derive, "derive", ENVHOST_VERSION,
               "Completes a backend that only runs commands. The host adds it where it is needed.")
