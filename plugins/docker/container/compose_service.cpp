#include "container/compose_service.hpp"

#include <envhost/stable_hash.hpp>
#include <fstream>
#include <sstream>

#include "container/compose_project.hpp"
#include "container/guard_mounts.hpp"
#include "container/ownership.hpp"
#include "engine/image.hpp"
#include "link/protected_files.hpp"
#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Doubles each dollar sign, which Compose would take for the start of a variable.
std::string escape_dollars(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped.append(c == '$' ? 2 : 1, c);
  }
  return escaped;
}

// The files that Compose read to make the container, in order. `root` is where Compose ran.
std::vector<std::string> compose_files_of(const Container& container, const fs::path& root) {
  std::istringstream list{container.label("com.docker.compose.project.config_files")};
  std::vector<std::string> files;
  for (std::string file; std::getline(list, file, ',');) {
    files.push_back((root / file).lexically_normal());
  }
  return files;
}

std::vector<Mount> missing_guards(const BackendContext& context, const Container& container,
                                  const fs::path& root) {
  if (!context.engine.endpoint().is_local()) {
    return {};
  }
  std::vector<std::string> files = protected_files(context);
  if (context.settings.protect_files) {
    Setup project = context.setup;
    project.workspace = root;
    std::ranges::copy(link::usual_protected_files(project), std::back_inserter(files));
    std::ranges::copy(compose_files_of(container, root), std::back_inserter(files));
    files.push_back(root / ".env");
    files.push_back(container.label("com.docker.compose.project.working_dir") + "/.env");
    std::ranges::sort(files);
    files.erase(std::unique(files.begin(), files.end()), files.end());
  }
  return guards_for(context.setup, mounts_of(container), files);
}

// Writes a Compose file that adds the guards to the container's service, and returns its path.
std::string write_override(const Setup& setup, const Container& container,
                           const std::vector<Mount>& guards) {
  json::array volumes;
  for (const Mount& guard : guards) {
    volumes.push_back({{"type", "bind"},
                       {"source", escape_dollars(guard.source)},
                       {"target", escape_dollars(guard.target)},
                       {"read_only", guard.read_only}});
  }
  const std::string service = container.label("com.docker.compose.service");
  json::object file;
  file["services"].emplace_object()[service] =
      json::object{{"volumes", std::move(volumes)},
                   {"labels", json::object{{label::guards, escape_dollars(guards_label(guards))}}}};
  std::string path = setup.state_dir + "/override-" +
                     stable_hash(container.label("com.docker.compose.project") + ' ' + service) +
                     ".yaml";
  fs::create_directories(setup.state_dir);
  if (!(std::ofstream{path} << to_text(file) << std::flush)) {
    throw system_failure("cannot write " + in_quotes(path));
  }
  return path;
}

// Maps the host's paths in and above `root` to where the container sees them.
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

// Copies the guest into the running container, and chooses the workspace and the user there.
GuestLocation prepare_guest_in_service(const BackendContext& context, Container container,
                                       const fs::path& root, const Call& call) {
  const std::string service = container.label("com.docker.compose.service");
  const Settings& settings = context.settings;
  Engine& engine = context.engine;
  const Image image =
      find_image(engine, string_at(container.details, {"Image"}), call.cancel_fd).value_or(Image{});
  const std::string guest_path = install_guest(
      engine, container, {context.setup.guest_dir, image.architecture}, call.cancel_fd);

  StringMap aliases = mounted_paths(container, root);
  const StringMap shared = mounted_paths(container, real_path(context.setup.workspace));
  const auto mounted = shared.find(real_path(context.setup.workspace));
  std::string workspace = mounted != shared.end()
                              ? mounted->second
                              : string_at(container.details, {"Config", "WorkingDir"});
  workspace = settings.working_dir.value_or(workspace);
  if (settings.compose_each && workspace.size() <= 1) {
    workspace = "/workspace";
  }
  if (workspace.empty() || workspace == "/") {
    throw Error{Code::invalid_argument, "the service " + in_quotes(service) +
                                            " neither mounts the workspace " +
                                            in_quotes(context.setup.workspace) +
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

}  // namespace

ComposeService::ComposeService(const BackendContext& context, ComposeSettings compose)
    : context_{context},
      compose_{std::move(compose)},
      project_{context, compose_},
      started_{StartedServices::load(context.setup)} {}

GuestLocation ComposeService::bring_up(const Call& call) {
  const auto current = [&](const json::array& project) {
    const std::optional<std::string> id = project_.service_container(project);
    return id ? inspect(context_.engine, *id, call.cancel_fd) : std::nullopt;
  };
  json::array before = project_.containers(call);
  std::optional<Container> container = current(before);
  // Only a container that envhost had made has guards.
  if (const auto path =
          container && !container->is_running() ? broken_guard(*container) : std::nullopt) {
    context_.setup.log(LogLevel::warning, "making the service's container anew, since " +
                                              in_quotes(*path) + " has gone or become a link");
    remove_service(before);
    before = project_.containers(call);
  }
  if (!container || !container->is_running()) {
    start_service(before, call);
    container = current(project_.containers(call));
  }
  if (!container) {
    throw Error{Code::not_found, "Compose started no container for the service " +
                                     in_quotes(compose_.service) + " here; set compose.project"};
  }
  if (!container->is_running()) {
    throw Error{Code::unavailable,
                "the service " + in_quotes(compose_.service) +
                    " needs a command that keeps running: " +
                    explain_exit(context_.engine, container->id()).value_or("it keeps restarting")};
  }
  if (std::exchange(guards_checked_, container->id()) != container->id()) {
    warn_of_missing(context_.setup, missing_guards(context_, *container, project_.root()),
                    "the service " + in_quotes(compose_.service),
                    "remove its container (`docker compose rm --stop " + compose_.service +
                        "`) and let envhost bring it up");
  }
  return prepare_guest_in_service(context_, std::move(*container), project_.root(), call);
}

void ComposeService::remove_service(const json::array& project) {
  for (const json::value& summary : project) {
    if (compose_label(summary, "service") == compose_.service) {
      remove_container(context_.engine, string_at(summary, {"Id"}));
    }
  }
}

// Returns the Compose files, with an override that adds guard mounts, for a service that has no
// container yet. A draft container is created but never started, since in every Compose version
// that reveals the files and mounts. The result is empty if the draft is to be kept.
std::vector<std::string> ComposeService::files_with_guards(const Call& call) {
  run_compose(context_.engine.endpoint(), compose_, project_.root(),
              {"up", "--no-start", "--no-recreate", "--", compose_.service}, call.cancel_fd);
  const json::array project = project_.containers({});
  const std::optional<std::string> id = project_.service_container(project);
  const std::optional<Container> draft = id ? inspect(context_.engine, *id) : std::nullopt;
  if (!draft || draft->is_running()) {
    return {};
  }
  const std::vector<Mount> guards = missing_guards(context_, *draft, project_.root());
  std::vector<std::string> files = compose_files_of(*draft, project_.root());
  const auto exists = [](const std::string& file) { return fs::exists(file); };
  if (guards.empty() || files.empty() || !std::ranges::all_of(files, exists)) {
    return {};
  }
  files.push_back(write_override(context_.setup, *draft, guards));
  remove_service(project);
  return files;
}

void ComposeService::start_service(const json::array& before, const Call& call) {
  call.report({"Starting the Compose service " + compose_.service});
  std::exception_ptr failure;
  try {
    const bool makes_it =
        !project_.service_container(before) && context_.engine.endpoint().is_local();
    std::vector<std::string> up{"up", "-d", "--no-recreate"};
    if (!context_.settings.compose_each) {
      up.insert(up.end(), {"--", compose_.service});
    }
    run_compose(context_.engine.endpoint(), compose_, project_.root(), up, call.cancel_fd,
                makes_it ? files_with_guards(call) : std::vector<std::string>{});
  } catch (const Error&) {
    failure = std::current_exception();  // services that did start must still be recorded
  }
  for (const json::value& summary : project_.containers({})) {
    const std::string id = string_at(summary, {"Id"});
    const auto old = std::ranges::find(
        before, id, [](const json::value& one) { return string_at(one, {"Id"}); });
    if (old == before.end() || (!is_running(*old) && is_running(summary))) {
      started_.services.try_emplace(compose_label(summary, "service"), old == before.end());
    }
  }
  // Even a failed `up` can have made the project's network.
  started_.made_project =
      started_.made_project ||
      (before.empty() && (!started_.services.empty() || project_.has_network()));
  started_.save(context_.setup);
  if (failure) {
    std::rethrow_exception(failure);
  }
}

bool ComposeService::may_hold_old_guest() const {
  const auto is_this_service = [this](const json::value& summary) {
    return compose_label(summary, "service") == compose_.service && is_running(summary);
  };
  return !started_.services.contains(compose_.service) &&
         std::ranges::any_of(project_.containers({}), is_this_service);
}

void ComposeService::take_down(const Call& call, bool remove) {
  const json::array project = started_.services.empty() ? json::array{} : project_.containers(call);
  const bool all_ours = std::ranges::all_of(project, [this](const json::value& summary) {
    return started_.services.contains(compose_label(summary, "service"));
  });
  // Compose stops the services in order, each with its own grace period.
  // A project that is about to go with its volumes has nothing to save.
  const bool is_dropped = remove && context_.settings.compose_each;
  if (!started_.services.empty() && all_ours && !is_dropped) {
    run_compose(context_.engine.endpoint(), compose_, project_.root(), {"stop"}, call.cancel_fd);
  }
  for (const json::value& summary : project) {
    if (const auto ours = started_.services.find(compose_label(summary, "service"));
        ours != started_.services.end()) {
      stop_container(context_.engine, string_at(summary, {"Id"}),
                     is_dropped ? std::optional{0} : std::nullopt);
      if (remove && ours->second) {
        remove_container(context_.engine, string_at(summary, {"Id"}));
      }
    }
  }
  // Only the networks need `down`, which cannot remove anonymous volumes yet keep named ones.
  if (remove && started_.made_project && context_.settings.compose_each) {
    run_compose(context_.engine.endpoint(), compose_, project_.root(),
                {"down", "--volumes", "--rmi", "local"}, call.cancel_fd);
  } else if (remove && started_.made_project && all_ours) {
    run_compose(context_.engine.endpoint(), compose_, project_.root(), {"down"}, call.cancel_fd);
  }
  if (remove) {
    started_ = {};
    started_.save(context_.setup);
  }
}

}  // namespace envhost::docker
