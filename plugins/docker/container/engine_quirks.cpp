#include "container/engine_quirks.hpp"

#include <fstream>

namespace envhost::docker {
namespace {

constexpr const char* served_network = "envhost-served";

// On the default bridge, a server's containers could reach each other.
void make_served_network(Engine& engine, int cancel_fd) {
  constexpr const char* option = "com.docker.network.bridge.enable_icc";
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  const Request look{"GET", std::string{"/networks/"} + served_network};
  Response found = engine.send(look, cancel_fd);
  if (found.status == 404) {
    json::object network{{"Name", served_network}, {"CheckDuplicate", true}};
    network["Options"].emplace_object()[option] = "false";
    // Two servers that ask at once can both pass the check of the name, but not that of the bridge.
    network["Options"].get_object()["com.docker.network.bridge.name"] = "br-envhost";
    const Response made = engine.send({"POST", "/networks/create", to_text(network)});
    // The server that lost waits for the other's network.
    for (int tries = 0; (found = engine.send(look, cancel_fd)).status == 404; ++tries) {
      if (tries == 50) {
        made.check("make a network that keeps containers apart");
        break;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{100});
    }
  }
  if (string_at(found.check("inspect the network").json(), {"Options", option}) != "false") {
    throw Error{Code::unavailable,
                "the Docker network " + in_quotes(served_network) +
                    " lets containers reach each other; remove it, or set [docker] network"};
  }
}

void fit_to_podman(const BackendContext& context, json::object& host_config) {
  for (const json::value& mount : host_config.at("Mounts").as_array()) {
    const std::string source = string_at(mount, {"Source"});
    if (contains(source + string_at(mount, {"Target"}), ",")) {
      throw Error{Code::invalid_argument,
                  "Podman cannot mount " + in_quotes(source) +
                      ", since its path has a comma; rename it, or set copy_workspace = true"};
    }
    // Podman would make the folder, and mount it empty.
    if (!source.empty() && context.engine.endpoint().is_local() &&
        ::access(source.c_str(), F_OK) != 0) {
      throw system_failure("cannot mount " + in_quotes(source) + "; check [docker] volumes");
    }
  }
  if (context.settings.read_only_root) {
    json::value& folders = host_config["Tmpfs"];
    for (const char* writable : {"/run", "/var/tmp"}) {
      (folders.is_object() ? folders.get_object() : folders.emplace_object())[writable] = "ro";
    }
  }
}

// Podman refuses a name server for a container that has no network, so there a file is mounted.
void name_resolver(const BackendContext& context, const EngineFeatures& engine,
                   json::object& host_config) {
  if (!engine.is_podman) {
    host_config["Dns"] = json::array{wire::resolver_address};
    host_config["DnsSearch"] = json::array{"."};
    return;
  }
  const std::string file = context.setup.state_dir + "/resolv.conf";
  std::filesystem::create_directories(context.setup.state_dir);
  std::ofstream{file} << "nameserver " << wire::resolver_address << '\n';
  host_config["Mounts"].as_array().push_back(
      {{"Type", "bind"}, {"Source", file}, {"Target", "/etc/resolv.conf"}, {"ReadOnly", true}});
}

}  // namespace

void fit_to_engine(const BackendContext& context, json::object& host_config, int cancel_fd) {
  const Settings& settings = context.settings;
  const EngineFeatures engine = context.engine.features(cancel_fd);
  if (engine.remaps_users && !settings.user && !settings.workspace_in_image &&
      !settings.copy_workspace.value_or(!context.engine.endpoint().is_local())) {
    throw Error{Code::unsupported,
                "this engine remaps users, so commands could not write to a mounted workspace; set "
                "[docker] copy_workspace = true, or a user who can"};
  }
  // The other way is to relabel the user's own files, which could lock other programs out of them.
  if (engine.has_selinux && !host_config.at("Mounts").as_array().empty()) {
    host_config["SecurityOpt"].as_array().emplace_back("label=disable");
  }
  if (settings.is_routed) {
    name_resolver(context, engine, host_config);
  }
  if (engine.is_podman) {
    fit_to_podman(context, host_config);
  }
  if (settings.is_served && !settings.network) {
    // Podman's bridges have no such option, but this mode gives each container a network to itself.
    host_config["NetworkMode"] = engine.is_podman ? "slirp4netns" : served_network;
    if (!engine.is_podman) {
      make_served_network(context.engine, cancel_fd);
    }
  }
}

void check_runtime(const BackendContext& context, const std::string& container, int cancel_fd) {
  const std::optional<std::string>& wanted = context.settings.runtime;
  const std::optional<Container> made =
      wanted ? inspect(context.engine, container, cancel_fd) : std::nullopt;
  if (wanted && made && string_at(made->details, {"HostConfig", "Runtime"}) != *wanted) {
    throw Error{Code::unsupported,
                "the engine ignores runtime = " + in_quotes(*wanted) +
                    "; for Podman, choose it in containers.conf and remove the setting"};
  }
}

// Podman in a virtual machine makes a missing folder there, where no work would ever be seen.
void check_workspace_is_shared(const BackendContext& context, const std::string& container,
                               const std::string& working_dir, int cancel_fd) {
  if (!context.engine.features(cancel_fd).is_podman) {
    return;
  }
  const std::string probe = ".envhost-probe-" + container.substr(0, 12);
  const std::string path = context.setup.workspace + '/' + probe;
  if (!Fd{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)}) {
    return;  // no work could be written there either
  }
  const Response seen = context.engine.send({"HEAD", "/containers/" + container + "/archive?path=" +
                                                         url_escaped(working_dir + '/' + probe)});
  ::unlink(path.c_str());
  if (!seen.ok()) {
    throw Error{Code::not_found, "the engine cannot see " + in_quotes(context.setup.workspace) +
                                     "; set [docker] copy_workspace = true"};
  }
}

}  // namespace envhost::docker
