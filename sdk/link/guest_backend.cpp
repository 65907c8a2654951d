#include "link/guest_backend.hpp"

#include <sys/timerfd.h>

#include <filesystem>

#include "link/charset_converter.hpp"
#include "link/outer_ignores.hpp"
#include "link/protected_files.hpp"
#include "wire/guest_operations.hpp"

namespace envhost::link {
namespace {

Result call_guest(Connection& connection, const Call& call) {
  const std::optional<std::string> charset = charset_of(call);
  if (!charset) {
    return connection.call(call);
  }
  if (call.input != nullptr) {
    throw Error{Code::invalid_argument,
                "a byte stream is written exactly; with charset, give the text as content"};
  }
  CharsetConverter converter{*charset};
  Call converting = call;
  converting.input = &converter;
  converting.output = &converter;
  return connection.call(converting);
}

}  // namespace

void make_workspace(const Setup& setup) {
  std::error_code problem;
  if (std::filesystem::create_directories(setup.workspace, problem)) {
    setup.log(LogLevel::warning,
              "made the workspace " + in_quotes(setup.workspace) + ", which did not exist");
  }
  if (problem) {
    throw system_failure("cannot use " + in_quotes(setup.workspace) + " as the workspace",
                         problem.value() == EEXIST ? ENOTDIR : problem.value());
  }
}

GuestBackend::GuestBackend(const Setup& setup, std::string type, bool auto_start)
    : Backend{setup}, stopped_{!auto_start} {
  state_.environment_type = std::move(type);
  wire::GuestOperations::for_each([this]<class Operation>() { declare<Operation>(); });
  offer<EnvironmentStatus>([this](auto, Call& call) { return report_status(call); });
  offer<StartEnvironment>([this](auto, Call& call) { return start_environment(call); });
  offer<StopEnvironment>([this](auto stop, Call& call) { return stop_environment(stop, call); });
  offer<ForwardPort>(
      [this](const auto& port, Call& call) { return forwarder_.forward(port, call); });
  offer<wire::ResolveOptions>(
      [this](const auto& request, Call& call) { return resolve(request, call); });
  offer<Prepare>([this](auto, Call& call) {
    report_status(call);
    return Nothing{};
  });
}

void GuestBackend::offer_machine(std::function<std::unique_ptr<GuestBackend>(Setup)> make_twin) {
  wire::ContainerOperations::for_each([this]<class Operation>() { declare<Operation>(); });
  twin_.emplace(setup(), [this, make_twin = std::move(make_twin)] {
    Setup passing = setup();
    passing.lasting = false;
    passing.environment_id += "-image";
    std::unique_ptr<GuestBackend> twin = make_twin(std::move(passing));
    twin->covers_machine_ = twin->is_twin_ = true;
    return twin;
  });
  offer<wire::CoverMachine>([this](auto, Call&) {
    covers_machine_ = true;
    return Nothing{};
  });
  offer<wire::ReadImage>([this](auto, Call& call) {
    twin_.value().read(call);
    return Nothing{};
  });
}

wire::ResolveOptions::Result GuestBackend::resolve(const wire::ResolveOptions& request,
                                                   const Call& /*call*/) {
  wire::refuse_option(request.image.has_value(), "image");
  wire::refuse_option(request.working_dir.has_value(), "workingDir");
  wire::refuse_option(request.memory.has_value(), "memory");
  wire::refuse_option(request.cpus.has_value(), "cpus");
  return {};
}

void GuestBackend::declare_traits(Traits& traits) const {
  traits.complete = true;
  traits.enforces_denied_paths = true;
  traits.reports_changes = true;
  const json::value* users = setup().settings.if_contains("allow_users");
  traits.switches_users = users != nullptr && *users != json::array{};
}

Result GuestBackend::call(Call& call) {
  if (call.operation == StartProcess::about.name && call.known_context().last_call &&
      !outlives_host()) {
    throw Error{Code::unsupported,
                "a background process would end together with this one call; start it in an "
                "environment that stays open, under `envhost serve` or `envhost mcp`"};
  }
  // Ctrl-C arrives as signal_command, which would otherwise wait minutes for an image or a pod.
  if (call.operation == SignalCommand::about.name && state().status == Status::connecting) {
    throw Error{Code::not_found, "no command runs yet, since the environment is starting"};
  }
  try {
    Result result =
        call.operation == ExecuteCommand::about.name
            ? explain_protection(
                  call, [this](const Call& command) { return connected(command)->call(command); })
            : call_guest(*connected(call), call);
    if (call.operation == ChangeDirectory::about.name) {
      // Remember the directory, so that commands still run there after a reconnection.
      std::string directory = from_object<PathResult>(result.object()).path;
      const std::lock_guard lock{mutex_};
      state_.working_directory = std::move(directory);
    }
    return result;
  } catch (const Error& error) {
    if (error.code() == Code::unavailable) {
      accept_loss();
    }
    throw;
  }
}

void GuestBackend::close(Closing /*how*/) {
  twin_.reset();
  forwarder_.stop();
  reconnector_.stop();
  disconnect("the environment was closed");
}

std::shared_ptr<Connection> GuestBackend::connected(const Call& call) {
  const auto current = [this]() -> std::shared_ptr<Connection> {
    const std::lock_guard lock{mutex_};
    if (stopped_) {
      throw Error{Code::unavailable, "the environment is stopped; call start_environment"};
    }
    return state_.status == Status::connected ? connection_ : nullptr;
  };
  if (auto connection = current()) {
    return connection;
  }
  const auto lifecycle = lock_lifecycle(call);
  if (auto connection = current()) {
    return connection;
  }
  disconnect("the guest was replaced");
  set_status(Status::connecting);
  try {
    return open_connection(call);
  } catch (...) {
    const Error error = current_error();
    set_status(error.code() == Code::cancelled ? Status::disconnected : Status::error,
               error.what());
    throw;
  }
}

std::shared_ptr<Connection> GuestBackend::open_connection(const Call& call) {
  Guest guest = connect(call);
  // A new sandbox has none of the old one's folders.
  if (const EnvironmentState last = state();
      !last.working_directory.empty() && last.sandbox_id == guest.sandbox_id) {
    guest.configuration.working_directory = last.working_directory;
  }
  if (!guest.configuration.place) {
    add_outer_ignores(setup().workspace, guest.configuration, call.cancel_fd);
  }
  guest.configuration.routes = routes_;
  guest.configuration.names_user = guest.configuration.names_user && !is_twin_;
  passes_sockets_ = guest.passes_sockets;
  Connection::Listener listener{
      .on_event =
          [this](std::string_view type, const json::object& fields) {
            // A guest may not pass its events off as another layer's.
            if (type == ProcessExited::type) {
              setup().emit(type, to_object(from_object<ProcessExited>(fields)));
            }
          },
      .on_loss = [this,
                  number = ++connection_number_](std::string& reason) { on_loss(number, reason); }};
  expects_loss_ = false;
  std::shared_ptr<Connection> connection;
  try {
    connection = std::make_shared<Connection>(std::move(guest.transport), std::move(listener),
                                              call.cancel_fd);
  } catch (const Error& error) {
    call.throw_if_cancelled();
    throw Error{error.code(), diagnose().reason.value_or(error.what())};
  }
  const Result answer = connection->call(call.nested(std::move(guest.configuration)));
  auto configured = from_object<wire::Configure::Result>(answer.object());
  {
    const std::lock_guard lock{mutex_};
    connection_ = connection;
    state_.working_directory = std::move(configured.working_directory);
    state_.workspace = std::move(configured.workspace);
    state_.container_id = std::move(guest.container_id);
    state_.sandbox_id = std::move(guest.sandbox_id);
    state_.ports = std::move(guest.ports);
    state_.confinement = std::move(guest.confinement);
  }
  set_status(Status::connected);
  if (!connection->is_open()) {
    throw Error{Code::unavailable, "the guest ended as soon as it had started"};
  }
  return connection;
}

void GuestBackend::on_loss(int connection_number, std::string& reason) {
  if (!expects_loss_) {
    const Diagnosis diagnosis = diagnose();
    reason = diagnosis.reason.value_or(
        diagnosis.outlook == Outlook::running ? "the stream to the guest was lost" : reason);
    if (connection_number != connection_number_) {
      return;  // a new stream was opened during the diagnosis
    }
    set_status(Status::disconnected, reason);
    if (diagnosis.outlook != Outlook::gone) {
      reconnector_.start();
    }
  }
}

bool GuestBackend::try_reconnecting(int cancel_fd) {
  if (is_stopped() || state().status == Status::connected) {
    return true;
  }
  const Diagnosis diagnosis = diagnose();
  try {
    if (diagnosis.outlook == Outlook::running) {
      connected({.cancel_fd = cancel_fd});
    } else if (const auto lifecycle = lock_lifecycle({.cancel_fd = cancel_fd});
               diagnosis.outlook == Outlook::gone && state().status != Status::connected) {
      set_status(Status::disconnected, diagnosis.reason);
    }
  } catch (const Error&) {
    // The status says why, and the next call tries again.
  }
  return diagnosis.outlook != Outlook::unknown;
}

void GuestBackend::end_guest() {
  expects_loss_ = true;
  std::unique_lock lock{mutex_};
  const std::shared_ptr<Connection> connection = connection_;
  lock.unlock();
  try {
    if (connection) {
      // Cancel the call after 6 seconds, since a paused container would never answer.
      const Fd timeout{::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
      const itimerspec once{.it_value = {.tv_sec = 6}};
      ::timerfd_settime(timeout.get(), 0, &once, nullptr);
      connection->call({.operation = wire::ShutDown::about.name, .cancel_fd = timeout.get()});
    }
  } catch (const Error&) {
    // The guest ended before it could answer, or will end by itself when no stream comes.
  }
}

void GuestBackend::restart(const Call& call) {
  {
    const auto lifecycle = lock_lifecycle(call);
    disconnect("the environment is restarting");
    stop(call, /*remove=*/true);
  }
  start_environment(call);
}

bool GuestBackend::is_stopped() const {
  const std::lock_guard lock{mutex_};
  return stopped_;
}

std::unique_lock<std::timed_mutex> GuestBackend::lock_lifecycle(const Call& call) {
  std::unique_lock lock{lifecycle_mutex_, std::defer_lock};
  while (!lock.try_lock_for(std::chrono::milliseconds{50})) {
    call.throw_if_cancelled();
  }
  return lock;
}

void GuestBackend::disconnect(const std::string& reason) {
  std::unique_lock lock{mutex_};
  const std::shared_ptr<Connection> connection = std::move(connection_);
  lock.unlock();
  if (connection && (connection->is_open() || expects_loss_)) {
    connection->close(reason);
    set_status(Status::disconnected, reason);
  }
}

void GuestBackend::set_status(Status status, std::optional<std::string> message) {
  const std::lock_guard lock{mutex_};
  if (status == Status::disconnected && state_.status == status && state_.message == message) {
    return;
  }
  state_.status = status;
  if (const std::shared_ptr<Flag> waiter = on_connected_.lock()) {
    waiter->raise();
  }
  if (status != Status::connected) {
    state_.ports.reset();
  }
  state_.message = std::move(message);
  if (emits_status() && !is_twin_) {
    setup().emit(StatusEvent::type, to_object(static_cast<StatusEvent&>(state_)));
  }
}

EnvironmentState GuestBackend::state() const {
  const std::lock_guard lock{mutex_};
  return state_;
}

// Waits for the first start, so that the status is useful, but restarts no guest that has ended.
EnvironmentState GuestBackend::report_status(const Call& call) {
  const Status status = state().status;
  if (status == Status::initializing || status == Status::connecting) {
    try {
      connected(call);
    } catch (const Error&) {
      call.throw_if_cancelled();  // any other failure is in the state
    }
  }
  return state();
}

EnvironmentState GuestBackend::start_environment(const Call& call) {
  {
    const std::lock_guard lock{mutex_};
    stopped_ = false;
  }
  connected(call);
  return state();
}

EnvironmentState GuestBackend::stop_environment(const StopEnvironment& request, const Call& call) {
  const auto lifecycle = lock_lifecycle(call);
  {
    const std::lock_guard lock{mutex_};
    stopped_ = true;
  }
  const std::string reason = "the environment was stopped";
  if (request.freeze && !request.remove && freeze(call)) {
    disconnect(reason);
  } else {
    before_stop();
    disconnect(reason);
    stop(call, request.remove);
  }
  if (request.remove) {
    const std::lock_guard lock{mutex_};
    state_.container_id.reset();
    state_.sandbox_id.reset();
  }
  set_status(Status::disconnected, reason);
  return state();
}

}  // namespace envhost::link
