#include "container/compose_service.hpp"

#include <envhost/real_path.hpp>

#include "container/compose_command.hpp"
#include "container/compose_guards.hpp"
#include "engine/image.hpp"
#include "engine/transfer.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

std::string compose_label(const json::value& summary, const std::string& key) {
  return string_at(summary, {"Labels", "com.docker.compose." + key});
}

bool is_running(const json::value& summary) { return string_at(summary, {"State"}) == "running"; }

std::string usual_project_name(const fs::path& folder) {
  std::string name;
  for (const unsigned char c : folder.filename().string()) {
    name.append(std::isalnum(c) != 0 || c == '_' || c == '-' ? 1 : 0,
                static_cast<char>(std::tolower(c)));
  }
  return name;
}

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

ComposeService::ComposeService(const Surroundings& around, ComposeSettings compose)
    : around_{around},
      compose_{std::move(compose)},
      root_{real_path(compose_.project_root.value_or(around.setup.workspace))},
      started_{StartedServices::load(around.setup)} {
  if (!fs::is_directory(root_) || (compose_.file && !fs::exists(root_ / *compose_.file))) {
    throw Error{Code::not_found,
                in_quotes((root_ / compose_.file.value_or("")).native()) +
                    " does not exist; check compose.project_root and compose.file"};
  }
}

fs::path ComposeService::file_folder() const {
  return compose_.file ? real_path(root_ / *compose_.file).parent_path() : root_;
}

// Unless the Compose file or the environment gives another.
std::string ComposeService::project_name() const {
  return compose_.project.value_or(usual_project_name(file_folder()));
}

// With no project given, the folder that Compose recorded tells one checkout from another.
json::array ComposeService::project_containers(const Call& call) const {
  const fs::path folder = file_folder();
  json::array project;
  bool name_is_taken = false;
  for (json::value& summary :
       list_containers(around_.engine, {"com.docker.compose.oneoff=False"}, call.cancel_fd)) {
    const std::string name = compose_label(summary, "project");
    const fs::path home = real_path(compose_label(summary, "project.working_dir"));
    if (compose_.project ? name == *compose_.project
                         : !name.empty() && (home == folder || home == root_)) {
      project.push_back(std::move(summary));
    } else if (!compose_.project && name == usual_project_name(folder)) {
      name_is_taken = true;
    }
  }
  if (project.empty() && name_is_taken) {
    throw Error{Code::already_exists,
                "another folder has a Compose project named " +
                    in_quotes(usual_project_name(folder)) +
                    ", and Compose would take its containers for this one's; set compose.project"};
  }
  return project;
}

// The first of its replicas that runs, else any.
std::optional<std::string> ComposeService::service_container(const json::array& project) const {
  std::map<std::pair<bool, long>, std::string> ranked;
  for (const json::value& summary : project) {
    if (compose_label(summary, "service") == compose_.service) {
      const long number =
          std::strtol(compose_label(summary, "container-number").c_str(), nullptr, 10);
      ranked[{!is_running(summary), number}] = string_at(summary, {"Id"});
    }
  }
  return ranked.empty() ? std::nullopt : std::optional{ranked.begin()->second};
}

Place ComposeService::bring_up(const Call& call) {
  const auto current = [&](const json::array& project) {
    const std::optional<std::string> id = service_container(project);
    return id ? inspect(around_.engine, *id, call.cancel_fd) : std::nullopt;
  };
  json::array before = project_containers(call);
  std::optional<Container> container = current(before);
  // Only a container that envhost had made has guards.
  if (const auto path =
          container && !container->is_running() ? broken_guard(*container) : std::nullopt) {
    around_.setup.log(LogLevel::warning, "making the service's container anew, since " +
                                             in_quotes(*path) + " has gone or become a link");
    remove_service(before);
    before = project_containers(call);
  }
  if (!container || !container->is_running()) {
    start_service(before, call);
    container = current(project_containers(call));
  }
  if (!container) {
    throw Error{Code::not_found, "Compose started no container for the service " +
                                     in_quotes(compose_.service) + " here; set compose.project"};
  }
  if (!container->is_running()) {
    throw Error{Code::unavailable,
                "the service " + in_quotes(compose_.service) +
                    " needs a command that keeps running: " +
                    explain_end(around_.engine, container->id()).value_or("it keeps restarting")};
  }
  if (std::exchange(guards_checked_, container->id()) != container->id()) {
    warn_of_missing(around_.setup, missing_guards(around_, *container, root_),
                    "the service " + in_quotes(compose_.service),
                    "remove its container (`docker compose rm --stop " + compose_.service +
                        "`) and let envhost bring it up");
  }
  return place_in(std::move(*container), call);
}

void ComposeService::remove_service(const json::array& project) {
  for (const json::value& summary : project) {
    if (compose_label(summary, "service") == compose_.service) {
      remove_container(around_.engine, string_at(summary, {"Id"}));
    }
  }
}

// For a service with no container. One that is made but never started tells which files Compose
// reads and what the service mounts, in every version of Compose. Empty if that one will do.
std::vector<std::string> ComposeService::files_with_guards(const Call& call) {
  run_compose(around_.engine.endpoint(), compose_, root_,
              {"up", "--no-start", "--no-recreate", "--", compose_.service}, call.cancel_fd);
  const json::array project = project_containers({});
  const std::optional<std::string> id = service_container(project);
  const std::optional<Container> draft = id ? inspect(around_.engine, *id) : std::nullopt;
  if (!draft || draft->is_running()) {
    return {};
  }
  const std::vector<Mount> guards = missing_guards(around_, *draft, root_);
  std::vector<std::string> files = compose_files_of(*draft, root_);
  const auto exists = [](const std::string& file) { return fs::exists(file); };
  if (guards.empty() || files.empty() || !std::ranges::all_of(files, exists)) {
    return {};
  }
  files.push_back(write_override(around_.setup, *draft, guards));
  remove_service(project);
  return files;
}

void ComposeService::start_service(const json::array& before, const Call& call) {
  call.report({"Starting the Compose service " + compose_.service});
  std::exception_ptr failure;
  try {
    const bool makes_it = !service_container(before) && around_.engine.endpoint().is_local();
    run_compose(around_.engine.endpoint(), compose_, root_,
                {"up", "-d", "--no-recreate", "--", compose_.service}, call.cancel_fd,
                makes_it ? files_with_guards(call) : std::vector<std::string>{});
  } catch (const Error&) {
    failure = std::current_exception();  // it may have started some, which must not be left behind
  }
  for (const json::value& summary : project_containers({})) {
    const std::string id = string_at(summary, {"Id"});
    const auto old = std::ranges::find(
        before, id, [](const json::value& one) { return string_at(one, {"Id"}); });
    if (old == before.end() || (!is_running(*old) && is_running(summary))) {
      started_.services.try_emplace(compose_label(summary, "service"), old == before.end());
    }
  }
  // Even a failed `up` can have made the project's network.
  const json::object filters{
      {"label", json::array{"com.docker.compose.project=" + project_name()}}};
  const Response networks =
      around_.engine.send({"GET", "/networks?filters=" + url_escaped(to_text(filters))});
  started_.made_project =
      started_.made_project ||
      (before.empty() && (!started_.services.empty() || !items_at(networks.json(), {}).empty()));
  started_.save(around_.setup);
  if (failure) {
    std::rethrow_exception(failure);
  }
}

Place ComposeService::place_in(Container container, const Call& call) const {
  const Settings& settings = around_.settings;
  Engine& engine = around_.engine;
  const Image image =
      find_image(engine, string_at(container.details, {"Image"}), call.cancel_fd).value_or(Image{});
  const std::string guest_path = install_guest(
      engine, container, {around_.setup.guest_dir, image.architecture}, call.cancel_fd);

  StringMap aliases = mounted_paths(container, root_);
  const StringMap shared = mounted_paths(container, real_path(around_.setup.workspace));
  const auto mounted = shared.find(real_path(around_.setup.workspace));
  std::string workspace = mounted != shared.end()
                              ? mounted->second
                              : string_at(container.details, {"Config", "WorkingDir"});
  workspace = settings.working_dir.value_or(workspace);
  if (workspace.empty() || workspace == "/") {
    throw Error{Code::invalid_argument, "the service " + in_quotes(compose_.service) +
                                            " neither mounts the workspace " +
                                            in_quotes(around_.setup.workspace) +
                                            " nor has a working directory; choose a workspace that "
                                            "it mounts, or set [docker] working_dir"};
  }
  wire::Configure configuration = settings.configuration(workspace);
  configuration.beneath_workspace = false;
  if (mounted == shared.end() || mounted->second != workspace || !engine.endpoint().is_local()) {
    configuration.ephemeral = true;
    configuration.place = "compose " + container.label("com.docker.compose.project") + ' ' +
                          compose_.service + ' ' + workspace;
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

bool ComposeService::may_hold_old_guest() const {
  const auto is_this_service = [this](const json::value& summary) {
    return compose_label(summary, "service") == compose_.service && is_running(summary);
  };
  return !started_.services.contains(compose_.service) &&
         std::ranges::any_of(project_containers({}), is_this_service);
}

void ComposeService::take_down(const Call& call, bool remove) {
  const json::array project = started_.services.empty() ? json::array{} : project_containers(call);
  const bool all_ours = std::ranges::all_of(project, [this](const json::value& summary) {
    return started_.services.contains(compose_label(summary, "service"));
  });
  // Compose stops them in order, each with its own grace period.
  if (!started_.services.empty() && all_ours) {
    run_compose(around_.engine.endpoint(), compose_, root_, {"stop"}, call.cancel_fd);
  }
  for (const json::value& summary : project) {
    if (const auto ours = started_.services.find(compose_label(summary, "service"));
        ours != started_.services.end()) {
      stop_container(around_.engine, string_at(summary, {"Id"}), std::nullopt);
      if (remove && ours->second) {
        remove_container(around_.engine, string_at(summary, {"Id"}));
      }
    }
  }
  // For its networks. It cannot be told to remove anonymous volumes and keep the named ones.
  if (remove && started_.made_project && all_ours) {
    run_compose(around_.engine.endpoint(), compose_, root_, {"down"}, call.cancel_fd);
  }
  if (remove) {
    started_ = {};
    started_.save(around_.setup);
  }
}

}  // namespace envhost::docker
