#include "container/service_place.hpp"

#include "engine/image.hpp"
#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Where the container sees the host's paths in and above `root`.
StringMap mounted_paths(const Container& container, const fs::path& root) {
  StringMap paths;
  for (const json::value& mount : items_at(container.details, {"Mounts"})) {
    const fs::path source = real_path(string_at(mount, {"Source"}));
    const fs::path target = string_at(mount, {"Destination"});
    if (string_at(mount, {"Type"}) != "bind") {
      continue;
    }
    if ((source / "").native().starts_with((root / "").native())) {
      paths[source] = target;
    } else if (root.native().starts_with((source / "").native())) {
      paths.try_emplace(root, target / root.lexically_relative(source));
    }
  }
  return paths;
}

// A read-only container takes files only in its volumes.
std::string install_guest(Engine& engine, const Container& container, const GuestProgram& guest,
                          int cancel_fd) {
  std::vector<std::string> parents{"/"};
  for (const json::value& mount : items_at(container.details, {"Mounts"})) {
    if (string_at(mount, {"Type"}) == "volume" && flag_at(mount, {"RW"})) {
      parents.push_back(string_at(mount, {"Destination"}));
    }
  }
  for (const std::string& parent : parents) {
    if (guest.install(engine, container.id(), parent, cancel_fd)) {
      return guest.path_under(parent);
    }
  }
  throw Error{Code::unsupported,
              "the service is read-only and has no volume that the guest could be copied to; add "
              "one to it, like `volumes: [/envhost]`"};
}

}  // namespace

Place place_in_service(const Surroundings& around, Container container, const fs::path& root,
                       const Call& call) {
  const std::string service = container.label("com.docker.compose.service");
  const Settings& settings = around.settings;
  Engine& engine = around.engine;
  const Image image =
      find_image(engine, string_at(container.details, {"Image"}), call.cancel_fd).value_or(Image{});
  const std::string guest_path = install_guest(
      engine, container, {around.setup.guest_dir, image.architecture}, call.cancel_fd);

  StringMap aliases = mounted_paths(container, root);
  const StringMap shared = mounted_paths(container, real_path(around.setup.workspace));
  const auto mounted = shared.find(real_path(around.setup.workspace));
  std::string workspace = mounted != shared.end()
                              ? mounted->second
                              : string_at(container.details, {"Config", "WorkingDir"});
  workspace = settings.working_dir.value_or(workspace);
  if (workspace.empty() || workspace == "/") {
    throw Error{Code::invalid_argument, "the service " + in_quotes(service) +
                                            " neither mounts the workspace " +
                                            in_quotes(around.setup.workspace) +
                                            " nor has a working directory; choose a workspace that "
                                            "it mounts, or set [docker] working_dir"};
  }
  wire::Configure configuration = settings.configuration(workspace);
  configuration.beneath_workspace = false;
  if (mounted == shared.end() || mounted->second != workspace || !engine.endpoint().is_local()) {
    configuration.ephemeral = true;
    configuration.place = "compose " + container.label("com.docker.compose.project") + ' ' +
                          service + ' ' + workspace;
  }
  const std::string own_user = string_at(container.details, {"Config", "User"});
  const std::string name = own_user.substr(0, own_user.find(':'));
  const bool is_root = name.empty() || name == "root" || name == "0";
  std::string user = is_root && !aliases.empty() && engine.endpoint().is_local()
                         ? user_for_shared_files(engine, call.cancel_fd)
                         : own_user;
  user = settings.user.value_or(user);
  configuration.aliases = std::move(aliases);
  // The service may have dropped the capability to switch users, so root is used only if asked for.
  if (!settings.allow_users.empty()) {
    configuration.user = std::exchange(user, "0:0");
    configuration.user = configuration.user->empty() ? std::nullopt : configuration.user;
  }
  return {std::move(container), guest_path, user, std::move(configuration)};
}

}  // namespace envhost::docker
