// The Docker backend: the guest runs in a container, and is reached over one exec.
#include <ctime>
#include <envhost/operations/forks.hpp>
#include <set>
#include <thread>

#include "container/client_options.hpp"
#include "container/compose_service.hpp"
#include "container/own_container.hpp"
#include "container/ownership.hpp"
#include "engine/image_build.hpp"

namespace envhost::docker {
namespace {

void check_settings(const Settings& settings, const json::object& given) {
  const bool takes_images =
      settings.image || !settings.allow_images.empty() || settings.allow_build;
  if (takes_images == settings.compose.has_value()) {
    throw Error{Code::invalid_argument,
                "[docker] needs either image = \"NAME\" or compose = { service = \"NAME\" }"};
  }
  for (const char* key : {"container_name", "copy_workspace", "volumes", "ports", "network",
                          "memory", "cpus", "pids", "read_only_root", "runtime",
                          "workspace_in_image", "sudo", "capabilities", "shm_size", "gpus"}) {
    if (settings.compose && given.contains(key)) {
      throw Error{Code::invalid_argument,
                  std::string{"[docker] "} + key +
                      " has no effect on a Compose service; set it in the Compose file"};
    }
  }
}

Settings with_own_project(Settings settings, const Setup& setup) {
  if (const std::optional<ComposeSettings>& each = settings.compose_each) {
    if (settings.compose || each->project || !each->project_root) {
      throw Error{Code::invalid_argument,
                  "[docker] compose_each needs project_root, and takes neither project nor compose "
                  "beside it"};
    }
    settings.compose = each;
    settings.compose->project = "envhost-" + setup.environment_id;
  }
  return settings;
}

// The engine gives its times in UTC. Returns 0 for any other form.
std::int64_t milliseconds_of(const std::string& time) {
  std::tm parts{};
  const char* rest = ::strptime(time.c_str(), "%FT%T", &parts);
  return rest != nullptr && time.ends_with('Z')
             ? (1000 * ::timegm(&parts)) +
                   static_cast<std::int64_t>(1000 * std::strtod(rest, nullptr))
             : 0;
}

// Whether this process uses the engine for the first time.
bool is_first_use(const Endpoint& endpoint) {
  static std::mutex mutex;
  static std::set<std::string> used;
  const std::lock_guard lock{mutex};
  return used.insert(endpoint.host).second;
}

class Docker final : public link::GuestBackend {
 public:
  using Settings = docker::Settings;

  explicit Docker(const Setup& given)
      : Docker{given, with_own_project(from_object<Settings>(given.settings), given)} {}

  Docker(const Setup& given, Settings settings)
      : GuestBackend{given, "docker", settings.auto_start},
        settings_{std::move(settings)},
        engine_{find_endpoint(settings_.host)},
        context_{setup(), settings_, engine_} {
    check_settings(settings_, given.settings);
    settings_.is_served = given.lasting;
    offer_routing([this] { isolate_network(); });
    if (settings_.compose) {
      provider_ = std::make_unique<ComposeService>(context_, *settings_.compose);
    } else {
      provider_ = std::make_unique<OwnContainer>(context_);
      offer_machine([this](Setup passing) { return make_twin(std::move(passing)); });
      offer<wire::BuildImage>([this](const auto& request, Call& call) {
        return build_image(engine_, settings_, request, setup().state_root, call);
      });
    }
    offer<LocateWorkspace>([this](LocateWorkspace, Call&) {
      return LocateWorkspace::Result{
          provider_->mounts_workspace() ? std::optional{setup().workspace} : std::nullopt};
    });
    offer<ListPorts>([this](ListPorts, Call& call) { return ListPorts::Result{ports(call)}; });
    offer<AddPortMapping>(
        [this](const auto& request, Call& call) { return add_port(request, call); });
  }

  void close(Closing how) override {
    const bool ends = how == Closing::destroy && settings_.auto_remove;
    if (ends) {
      connect_to_old_guest();
      before_stop();
    }
    GuestBackend::close(how);
    if (ends && setup().lasting) {
      provider_->discard();
    } else if (ends && was_used_) {
      provider_->take_down({}, /*remove=*/true);
    }
  }

 private:
  wire::ResolveOptions::Result resolve(const wire::ResolveOptions& request,
                                       const Call& call) override {
    if (settings_.compose || settings_.container_name) {
      return GuestBackend::resolve(request, call);
    }
    return {request.is_probe || request.is_for_fork ? json::object{}
                                                    : settings_for(context_, request, call),
            /*is_for_each=*/true};
  }

  std::unique_ptr<GuestBackend> make_twin(Setup passing) {
    const std::lock_guard lock{id_mutex_};
    Settings twin;
    twin.image = image_id_.empty() ? settings_.image : image_id_;
    twin.host = settings_.host;
    twin.working_dir = settings_.working_dir;
    twin.runtime = settings_.runtime;
    twin.user = "0";
    twin.network = "none";
    twin.workspace_in_image = true;
    twin.expose_common_ports = twin.protect_files = false;
    passing.settings = {};
    return std::make_unique<Docker>(passing, std::move(twin));
  }

  void isolate_network() {
    if (settings_.compose || settings_.network.value_or("none") != "none" ||
        !settings_.ports.empty()) {
      throw Error{
          Code::unsupported,
          "no rule holds for a Compose service, or beside [docker] network or ports; remove "
          "those and use forward_port, or take \"network\" out of the pipeline"};
    }
    settings_.network = "none";
    settings_.is_routed = true;
  }

  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = true;
    traits.own_files = !settings_.compose;
    if (!settings_.compose && !settings_.container_name) {
      traits.offline_settings = json::object{{"network", "none"}};
      if (!setup().settings.contains("working_dir")) {
        traits.sandbox_settings = json::object{{"working_dir", "/home/user"}};
      }
    }
  }

  Guest connect(const Call& call) override {
    if (covers_machine() && !settings_.is_covered) {
      settings_.is_covered = true;
    }
    GuestLocation location = bring_up(call);
    if (is_first_use(engine_.endpoint())) {
      orphan_sweep_ = std::jthread{[this] { sweep_orphans(); }};
    }
    std::unique_ptr<link::Transport> transport;
    try {
      transport = attach_to_guest(context_, location, call.cancel_fd);
    } catch (const Error& error) {
      call.throw_if_cancelled();
      throw Error{error.code(),
                  diagnose().reason.value_or(error.what())};  // it may have just exited
    }
    const bool is_direct = dynamic_cast<link::SocketTransport*>(transport.get()) != nullptr;
    wire::Configure& configuration = location.configuration;
    if (covers_machine()) {
      configuration.image = string_at(location.container.details, {"Image"});
      configuration.created_ms =
          milliseconds_of(string_at(location.container.details, {"Created"}));
      configuration.sandbox = location.container.id();
    }
    return {.transport = std::move(transport),
            .configuration = configuration,
            .container_id = location.container.id(),
            .sandbox_id = configuration.sandbox,
            .ports = location.container.ports(),
            .passes_sockets = is_direct};
  }

  GuestLocation bring_up(const Call& call) {
    engine_.versioned("", call.cancel_fd);  // fails early, so that close() has nothing to take down
    remove_deferred(context_, call);        // an old container may hold a port that is needed
    was_used_ = true;
    const std::lock_guard lock{provider_mutex_};
    GuestLocation location = provider_->bring_up(call);
    const std::lock_guard id_lock{id_mutex_};
    container_id_ = location.container.id();
    image_id_ = string_at(location.container.details, {"Image"});
    return location;
  }

  // Connects to an earlier host's guest in order to end it, or it would wait for ever.
  void connect_to_old_guest() {
    try {
      if (setup().lasting && !was_used_ && !is_stopped() && provider_->may_hold_old_guest()) {
        connected({});
      }
    } catch (const Error& error) {
      setup().log(LogLevel::warning, std::string{"cannot end the guest: "} + error.what());
    }
  }

  // The guest sees its stream end only when it thaws, so the pause does not make it an orphan.
  bool freeze(const Call& call) override {
    const std::lock_guard lock{provider_mutex_};
    return provider_->freeze(call);
  }

  void before_stop() override {
    if (!provider_->owns_container()) {
      end_guest();
    }
  }

  void stop(const Call& call, bool remove) override {
    const std::lock_guard lock{provider_mutex_};
    provider_->take_down(call, remove);
  }

  [[nodiscard]] bool outlives_host() const override { return context_.outlives_host(); }

  Diagnosis diagnose() override {
    std::unique_lock lock{id_mutex_};
    const std::string id = container_id_;
    lock.unlock();
    try {
      const std::optional<std::string> end = id.empty() ? std::nullopt : explain_exit(engine_, id);
      if (!end && had_recent_oom_kill(engine_, id)) {
        return {
            "the container ran out of memory, and its processes were killed; raise its memory "
            "limit",
            Outlook::running};
      }
      return {end, end ? Outlook::gone : Outlook::running};
    } catch (const Error& error) {
      return {error.what(), Outlook::unknown};
    }
  }

  void sweep_orphans() {
    try {
      for (const std::string& name : remove_orphans(engine_)) {
        setup().log(LogLevel::warning,
                    "the container " + name +
                        " holds work that a dead envhost never copied back; to " +
                        "get it, run once in its workspace with that container_name, or else "
                        "`docker rm` it");
      }
    } catch (const std::exception& error) {
      setup().log(LogLevel::warning,
                  std::string{"cannot clear away old containers: "} + error.what());
    }
  }

  Ports ports(const Call& call) {
    if (!is_stopped()) {
      connected(call);
    }
    return state().ports.value_or(Ports{});
  }

  AddPortMapping::Result add_port(const AddPortMapping& request, const Call& call) {
    auto* own = dynamic_cast<OwnContainer*>(provider_.get());
    if (own == nullptr) {
      throw Error{Code::unsupported, "a Compose service's ports are set in its Compose file"};
    }
    check_can_publish(settings_);
    const auto is_published = [&](const PublishedPort& port) {
      return port.container_port == request.container_port &&
             (request.host_port == 0 || port.host_port == request.host_port);
    };
    if (const Ports now = ports(call); std::ranges::any_of(now, is_published)) {
      return {{now}, false};
    }
    const PublishedPort port{request.host_port, request.container_port, loopback};
    std::unique_lock lock{provider_mutex_};
    if (!own->owns_container()) {
      throw Error{Code::busy, "the container is another envhost's, so it cannot be replaced"};
    }
    own->add_port(port);
    lock.unlock();
    if (!request.restart) {
      if (call.known_context().last_call) {
        setup().log(
            LogLevel::warning,
            "the port is forgotten when this call ends; set restart, or add it to [docker] ports");
      }
      return {{ports(call)}, !is_stopped()};
    }
    try {
      restart(call);
    } catch (const Error&) {
      lock.lock();
      own->drop_port(port);  // otherwise every later start would fail too
      throw;
    }
    return {{ports(call)}, false};
  }

  Settings settings_;
  Engine engine_;
  BackendContext context_;
  std::mutex provider_mutex_;
  std::unique_ptr<ContainerProvider> provider_;
  std::atomic<bool> was_used_{false};
  std::mutex id_mutex_;
  std::string container_id_;
  std::string image_id_;
  std::jthread orphan_sweep_;
};

}  // namespace
}  // namespace envhost::docker

ENVHOST_PLUGIN(envhost::docker::Docker, "docker", ENVHOST_VERSION,
               "Runs commands in a container of any image, or in a Compose service.")
