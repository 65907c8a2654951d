// The E2B backend: the guest runs in a sandbox, and is reached through envd's process calls.
#include "lease/lease.hpp"
#include "stream/launch.hpp"

namespace envhost::e2b {
namespace {

// In a sandbox that is not ours, a guest with no stream takes its host for dead after this long.
constexpr std::int64_t orphan_seconds = 600;

// These calls do not report a failure, so the user would never learn that the files are gone.
bool hides_failure(const Call& call) {
  return call.operation.empty() || call.operation == Prepare::about.name ||
         call.operation == EnvironmentStatus::about.name;
}

Settings settings_of(const Setup& setup) {
  auto settings = from_object<Settings>(setup.settings);
  if (settings.api_key.value_or("").empty()) {
    settings.api_key = setup.secret("E2B_API_KEY");
  }
  return settings;
}

class E2b final : public link::GuestBackend {
 public:
  using Settings = e2b::Settings;

  explicit E2b(const Setup& given)
      : GuestBackend{given, "e2b"}, settings_{settings_of(given)}, lease_{setup(), settings_} {
    if (!settings_.workspace.starts_with('/')) {
      throw Error{Code::invalid_argument,
                  "[e2b] workspace is a path in the sandbox, so it must be absolute; " +
                      in_quotes(settings_.workspace) + " is not"};
    }
  }

  void close(Closing how) override {
    const bool ends = how == Closing::destroy && settings_.auto_remove;
    if (ends && lease_.is_attached()) {
      end_processes({});
    } else if (const std::lock_guard lock{envd_mutex_}; ends && envd_) {
      envd_->skip_close_input();
    }
    GuestBackend::close(how);
    if (ends) {
      lease_.kill(-1);
    }
  }

 private:
  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = true;
    traits.own_files = !settings_.sandbox_id;
  }

  Guest connect(const Call& call) override {
    try {
      return open_stream(call);
    } catch (const Error&) {
      if (!hides_failure(call)) {
        lease_.accept_loss();
      }
      throw;
    }
  }

  Guest open_stream(const Call& call) {
    const auto envd = std::make_shared<Envd>(lease_.acquire(call.cancel_fd));
    {
      const std::lock_guard lock{envd_mutex_};
      envd_ = envd;
    }
    const bool by_session = outlives_host() && !setup().lasting;
    LaunchedGuest launched = launch_guest(
        envd,
        {.owner = by_session ? setup().session : setup().environment_id,
         .orphan_seconds = lease_.is_attached() && !outlives_host() ? orphan_seconds : 0},
        setup(), call.cancel_fd);
    may_have_guest_ = true;

    wire::Configure configuration = settings_.configuration(settings_.workspace);
    configuration.beneath_workspace = false;
    configuration.user = settings_.user ? settings_.user : launched.default_user;
    configuration.ephemeral = true;
    configuration.place = lease_.place();
    configuration.sandbox = envd->sandbox_id();
    return {.transport = std::move(launched.transport),
            .configuration = std::move(configuration),
            .sandbox_id = envd->sandbox_id()};
  }

  // A pause keeps memory, so a freeze is a stop that ends no process first.
  bool freeze(const Call& /*call*/) override {
    is_freezing_ = true;
    return false;
  }

  void before_stop() override {
    if (!is_freezing_ && state().status == Status::connected) {
      end_processes({});
    }
  }

  void stop(const Call& call, bool remove) override {
    const bool keeps_processes = is_freezing_.exchange(false);
    if (remove && !lease_.is_attached()) {
      lease_.kill(call.cancel_fd);
      return;
    }
    if (!keeps_processes) {
      end_processes(call);
    }
    lease_.pause(call.cancel_fd);
  }

  // Also ends a guest of an earlier envhost, or one whose stream was lost. A paused sandbox is not
  // resumed for that.
  void end_processes(const Call& call) {
    if (!may_have_guest_.exchange(false)) {
      return;
    }
    if (state().status == Status::connected) {
      end_guest();
      return;
    }
    try {
      if (lease_.sandbox_state() == SandboxState::running) {
        link::Connection{open_stream(call).transport, {}, call.cancel_fd}.call(
            {.operation = wire::ShutDown::about.name, .cancel_fd = call.cancel_fd});
      }
    } catch (const Error& error) {
      // A guest often ends before it has answered.
      setup().log(LogLevel::debug, std::string{"ending the guest: "} + error.what());
    }
    may_have_guest_ = false;
  }

  [[nodiscard]] bool outlives_host() const override {
    return setup().lasting || !settings_.auto_remove;
  }

  void accept_loss() override { lease_.accept_loss(); }

  Diagnosis diagnose() override {
    try {
      const SandboxState sandbox_state = lease_.sandbox_state();
      if (sandbox_state == SandboxState::running) {
        return {std::nullopt, Outlook::running};
      }
      return {sandbox_state == SandboxState::gone
                  ? lease_.expiry_message()
                  : "the sandbox " + lease_.id() + " was paused; the next call resumes it",
              Outlook::gone};
    } catch (const std::exception& error) {
      return {error.what(), Outlook::unknown};
    }
  }

  Settings settings_;
  Lease lease_;
  std::atomic<bool> may_have_guest_{outlives_host()};
  std::atomic<bool> is_freezing_{false};
  std::mutex envd_mutex_;
  std::shared_ptr<Envd> envd_;
};

}  // namespace
}  // namespace envhost::e2b

ENVHOST_PLUGIN(envhost::e2b::E2b, "e2b", ENVHOST_VERSION,
               "Runs commands in a sandbox in E2B's cloud, or on a server with its API.")
