#include "container/launcher.hpp"

#include <sys/stat.h>

#include "container/engine_quirks.hpp"
#include "container/ownership.hpp"
#include "container/provider.hpp"
#include "container/workspace_copy.hpp"

namespace envhost::docker {
namespace {

bool make_private_folder(const std::string& path) {
  std::error_code problem;
  std::filesystem::create_directories(path, problem);
  return ::chmod(path.c_str(), S_IRWXU) == 0;
}

std::optional<std::string> source_mounted_at(const Container& container, std::string_view target) {
  for (const json::value& mount : items_at(container.details, {"Mounts"})) {
    if (string_at(mount, {"Destination"}) == target) {
      return string_at(mount, {"Source"});
    }
  }
  return {};
}

std::optional<std::string> socket_folder_of(const Container& container) {
  return source_mounted_at(container, socket_mount_point);
}

}  // namespace

Launcher::Launcher(const BackendContext& context, const ContainerSpec& spec, std::string name)
    : context_{context},
      spec_{spec},
      name_{std::move(name)},
      pending_create_{context.setup.lasting ? context.setup.state_dir : ""},
      may_exist_{context.settings.container_name || context.outlives_host()},
      // Mounting is quicker than copying, but would tie a kept container to this installation.
      mounts_guest_{spec_.shares_folders() && !context.settings.container_name &&
                    context.settings.auto_remove},
      mounts_sockets_{spec_.shares_folders() && context.settings.direct_socket} {}

std::optional<Container> Launcher::look_up(const Call& call) const {
  return pending_create_.await(call, [&] {
    return may_exist_ ? inspect(context_.engine, name_, call.cancel_fd) : std::nullopt;
  });
}

GuestLocation Launcher::make(Ports added_ports, const Call& call) {
  Engine& engine = context_.engine;
  if (!context_.settings.image) {
    throw Error{Code::invalid_argument,
                "this pipeline has no image of its own; create an environment, and name one"};
  }
  const Image image = obtain_image(engine, context_.settings.image.value_or(""), call);
  const GuestProgram guest{context_.setup.guest_dir, image.architecture};
  link::make_workspace(context_.setup);
  Ports asked = spec_.ports();
  asked.insert(asked.end(), added_ports.begin(), added_ports.end());
  for (bool same_port = !engine.endpoint().is_local() || seems_free(common_port);;
       same_port = false) {
    const Ports ports = with_common_port(asked, context_.settings, same_port);
    const std::string id = create(guest, ports, to_text(to_json(added_ports)), call);
    try {
      check_runtime(context_, id, call.cancel_fd);
      if (!mounts_guest_) {
        guest.install(engine, id, guest_parent(), call.cancel_fd);
      }
      const Response started =
          engine.send({"POST", "/containers/" + id + "/start"}, call.cancel_fd);
      if (started.ok() || !same_port || port_in_use(started.message(), ports) != common_port) {
        check_started(started, ports);
        if (spec_.mounts_workspace()) {
          check_workspace_is_shared(context_, id, spec_.working_dir(), call.cancel_fd);
        }
        return prepare_guest(id, guest.path_under(guest_parent()), image, call);
      }
    } catch (...) {
      remove_container(engine, id);
      throw;
    }
    remove_container(engine, id);
  }
}

// The create request cannot be cancelled, since that could leave a container that nobody knows of.
std::string Launcher::create(const GuestProgram& guest, const Ports& ports,
                             const std::string& added_label, const Call& call) {
  call.throw_if_cancelled();
  const std::vector<Mount> guards = spec_.guards();
  const json::object labels{{label::name, name_},
                            {label::guards, guards_label(guards)},
                            {label::spec, spec_.fingerprint()},
                            {label::owner, context_.outlives_host() ? "" : link::this_owner()},
                            {label::workspace, context_.setup.workspace},
                            {label::copy, spec_.copies_workspace() ? spec_.working_dir() : ""},
                            {label::session, context_.setup.session},
                            {label::added_ports, added_label},
                            // An image committed from a service must not pass for that service.
                            {"com.docker.compose.project", ""}};
  StringMap own_mounts;
  if (mounts_guest_) {
    own_mounts[guest.host_path()] = guest.path_under(guest_parent());
  }
  const std::string sockets = context_.setup.state_dir + "/sockets";
  if (mounts_sockets_ && make_private_folder(sockets)) {
    own_mounts[sockets] = socket_mount_point;
  }
  json::object request =
      spec_.request(guest.path_under(guest_parent()), own_mounts, guards, ports, labels);
  fit_to_engine(context_, request.at("HostConfig").as_object(), call.cancel_fd);
  may_exist_ = true;
  pending_create_.begin();
  const Response response = context_.engine.send(
      {"POST", "/containers/create?name=" + url_escaped(name_), to_text(request)});
  pending_create_.end();
  // The engine may not see all of this machine's folders.
  for (const auto& [is_mounted, source] :
       {std::pair{&mounts_guest_, guest.host_path()}, {&mounts_sockets_, sockets}}) {
    if (!response.ok() && contains(response.message(), source) &&
        std::exchange(*is_mounted, false)) {
      return create(guest, ports, added_label, call);
    }
  }
  if (!response.ok() && contains(response.message(), "bind source path does not exist")) {
    throw Error{Code::not_found, "cannot create the container: " + response.message() +
                                     ". Check [docker] volumes; if the engine cannot see this " +
                                     "machine's files, set copy_workspace = true"};
  }
  const json::value made = response.check("create the container").json();
  // A limit that the kernel cannot enforce is dropped with no other sign.
  for (const json::value& warning : items_at(made, {"Warnings"})) {
    context_.setup.log(LogLevel::warning, string_at(warning, {}));
  }
  return string_at(made, {"Id"});
}

void Launcher::check_started(const Response& response, const Ports& ports) const {
  const std::string error_text = response.ok() ? "" : response.message();
  if (const std::optional<std::int64_t> port = port_in_use(error_text, ports)) {
    throw Error{Code::busy,
                "the host port " + (*port != 0 ? std::to_string(*port) : '(' + error_text + ')') +
                    " is already in use; end what listens there, or choose another or auto"};
  }
  if (contains(error_text, "network") && contains(error_text, "not found")) {
    throw Error{Code::not_found, "there is no Docker network " +
                                     in_quotes(context_.settings.network.value_or("")) +
                                     "; make it with `docker network create`, or choose another"};
  }
  response.check("start the container");
}

std::optional<GuestLocation> Launcher::resume(const Container& container, const Call& call) {
  Engine& engine = context_.engine;
  const Image image =
      find_image(engine, string_at(container.details, {"Image"}), call.cancel_fd).value_or(Image{});
  const GuestProgram guest{context_.setup.guest_dir, image.architecture};
  const std::string first_guest = string_at(container.details, {"Path"});
  const std::optional<std::string> mounted = source_mounted_at(container, first_guest);
  mounts_guest_ = mounts_guest_ && mounted;
  // After an upgrade, a lasting container gets the new guest beside the one that it mounts.
  const bool is_outdated =
      context_.setup.lasting && first_guest != guest.path_under(guest_parent());
  if (mounted && mounts_guest_ &&
      (!std::filesystem::exists(*mounted) || (is_outdated && context_.settings.read_only_root))) {
    return {};
  }
  // The container cannot start without its socket folder, which may have been deleted.
  if (const std::optional<std::string> sockets = socket_folder_of(container)) {
    make_private_folder(*sockets);
  }
  if (container.is_paused()) {
    engine.send({"POST", "/containers/" + container.id() + "/unpause"})
        .check("resume the container");
  } else if (!container.is_running()) {
    check_started(engine.send({"POST", "/containers/" + container.id() + "/start"}, call.cancel_fd),
                  with_common_port(spec_.ports(), context_.settings, true));
  }
  if (mounts_guest_ && !is_outdated) {
    return prepare_guest(container.id(), first_guest, image, call);
  }
  guest.install(engine, container.id(), guest_parent(), call.cancel_fd);
  return prepare_guest(container.id(), guest.path_under(guest_parent()), image, call);
}

GuestLocation Launcher::prepare_guest(const std::string& id, const std::string& guest_path,
                                      const Image& image, const Call& call) const {
  const Settings& settings = context_.settings;
  std::optional<Container> container = inspect(context_.engine, id, call.cancel_fd);
  if (!container || !container->is_running()) {
    throw Error{Code::unavailable,
                explain_exit(context_.engine, id).value_or("the container has stopped")};
  }
  GuestLocation location{std::move(*container), guest_path, "0:0",
                         settings.configuration(spec_.working_dir())};
  location.socket_folder =
      settings.direct_socket ? socket_folder_of(location.container) : std::nullopt;
  wire::Configure& configuration = location.configuration;
  configuration.beneath_workspace = false;
  configuration.user = settings.user;
  configuration.names_user = configuration.own_container = true;
  if (settings.workspace_in_image) {
    configuration.ephemeral = true;
    configuration.place = "docker " + spec_.working_dir();
    configuration.sandbox = id;
    configuration.user = settings.user.value_or(image.user.empty() ? "0" : image.user);
    return location;
  }
  configuration.aliases[context_.setup.workspace] = spec_.working_dir();
  // A server made the workspace, so nobody else could set its owner. Once the guest has changed the
  // owner, only a server that runs as root can delete the workspace.
  configuration.adopts_workspace = context_.setup.lasting && ::geteuid() == 0;
  if (spec_.copies_workspace()) {
    configuration.ephemeral = true;
    configuration.user = settings.user.value_or(image.user.empty() ? "0" : image.user);
    copy_workspace_in(context_, location, call);
  } else if (!settings.user) {
    configuration.user = user_for_shared_files(context_.engine, call.cancel_fd);
  }
  return location;
}

// With a read-only root, the engine copies files only into volumes, so the guest goes into one.
std::string Launcher::guest_parent() const {
  return context_.settings.read_only_root && !mounts_guest_ ? "/.envhost" : "/";
}

}  // namespace envhost::docker
