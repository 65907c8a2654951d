#include "container/container_spec.hpp"

#include <envhost/limits.hpp>
#include <envhost/stable_hash.hpp>

#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// These capabilities let root switch users, own files and signal, as package managers need.
const json::array capabilities{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID",
                               "KILL",  "SETGID",       "SETUID"};

std::string checked_target(const std::string& path, const char* setting) {
  const std::string normal = (fs::path{path} / "").lexically_normal().parent_path();
  if (!normal.starts_with('/') || normal == "/") {
    throw Error{Code::invalid_argument,
                std::string{"[docker] "} + setting + ": " + in_quotes(path) +
                    " must be an absolute path in the container, other than /"};
  }
  return normal;
}

// Whoever reaches the socket is root on the engine's machine.
void check_holds_no_engine_socket(const std::string& source, const Endpoint& endpoint) {
  const std::string folder = real_path(source);
  for (const std::string& socket : {endpoint.is_local() ? endpoint.address : "/run/docker.sock",
                                    std::string{"/var/run/docker.sock"}}) {
    if (lies_in(real_path(socket).native(), folder)) {
      throw Error{Code::permission_denied, "mounting " + in_quotes(source) +
                                               " would give commands the engine's socket, and " +
                                               "with it the whole machine; mount a narrower path"};
    }
  }
}

}  // namespace

ContainerSpec::ContainerSpec(const BackendContext& context)
    : context_{context},
      working_dir_{
          checked_target(context.settings.working_dir.value_or("/workspace"), "working_dir")},
      copies_workspace_{
          !context.settings.workspace_in_image &&
          context.settings.copy_workspace.value_or(!context.engine.endpoint().is_local())},
      ports_{configured_ports(context.settings)} {
  if (const auto& memory = context.settings.memory; memory && memory->bytes < 6 * limits::mib) {
    throw Error{Code::invalid_argument,
                "[docker] memory is " + memory->text() +
                    ", and Docker needs 6 MiB; give a unit, like \"512MiB\""};
  }
  if (mounts_workspace()) {
    add_bind(context.setup.workspace, working_dir_);
  } else if (context.settings.read_only_root) {
    mounts_.push_back({{"Type", "volume"}, {"Target", working_dir_}});
  }
  for (const auto& [source, target] : context.settings.volumes) {
    add_bind(source, target);
    if (copies_workspace_ && lies_in(string_at(mounts_.back(), {"Target"}), working_dir_)) {
      throw Error{Code::invalid_argument,
                  "[docker] volumes: " + in_quotes(target) +
                      " lies in a workspace that is copied, " +
                      "and the copy would overwrite it; mount it elsewhere"};
    }
  }
}

void ContainerSpec::add_bind(const std::string& source, std::string target) {
  const bool read_only = target.ends_with(":ro");
  if (read_only || target.ends_with(":rw")) {
    target.resize(target.size() - 3);
  }
  check_holds_no_engine_socket(source, context_.engine.endpoint());
  // Mounts fails on a missing source, whereas Binds would create a folder owned by root.
  mounts_.push_back({{"Type", "bind"},
                     {"Source", source},
                     {"Target", checked_target(target, "volumes")},
                     {"ReadOnly", read_only}});
}

std::string ContainerSpec::fingerprint() const {
  Settings settings = context_.settings;
  const bool has_more = settings.workspace_in_image || settings.sudo ||
                        !settings.capabilities.empty() || settings.shm_size || settings.gpus;
  return (settings.is_routed ? "routed-" : "") +
         (has_more ? stable_hash(to_text(json::array{
                         settings.workspace_in_image, settings.sudo, to_json(settings.capabilities),
                         settings.shm_size.value_or(ByteSize{}).bytes, settings.gpus.value_or(0)}))
                   : "") +
         stable_hash(to_text(json::array{
             context_.setup.workspace, working_dir_, copies_workspace_, to_json(settings.image),
             to_json(settings.volumes), to_json(settings.ports),
             settings.expose_common_ports.value_or(true), to_json(settings.network),
             to_json(settings.memory), static_cast<std::int64_t>(settings.cpus.value_or(0) * 1000),
             settings.pids, settings.read_only_root, to_json(settings.runtime)}));
}

std::vector<Mount> ContainerSpec::guards() const {
  if (!mounts_workspace() && !context_.engine.endpoint().is_local()) {
    return {};  // the volumes are another machine's folders
  }
  std::vector<Mount> mounts;
  for (const json::value& mount : mounts_) {
    mounts.push_back(
        {string_at(mount, {"Source"}), string_at(mount, {"Target"}), flag_at(mount, {"ReadOnly"})});
  }
  return guards_for(context_.setup, mounts, protected_files(context_));
}

json::object ContainerSpec::host_config() const {
  const Settings& settings = context_.settings;
  json::object config{
      {"CapDrop", json::array{"ALL"}},
      {"CapAdd", capabilities},
      {"SecurityOpt", settings.sudo ? json::array{} : json::array{"no-new-privileges"}},
      {"PidsLimit", settings.pids},
      {"ReadonlyRootfs", settings.read_only_root},
      {"NetworkMode", settings.network.value_or("default")},
      {"Runtime", settings.runtime.value_or("")},
      {"NanoCpus", static_cast<std::int64_t>(settings.cpus.value_or(0) * 1e9)},
      {"Mounts", mounts_}};
  if (settings.memory) {
    config["Memory"] = config["MemorySwap"] = settings.memory->bytes;
  }
  json::array& added = config["CapAdd"].as_array();
  added.insert(added.end(), settings.capabilities.begin(), settings.capabilities.end());
  if (settings.is_served || settings.is_covered) {
    added.emplace_back("SETFCAP");  // to restore a file with its capabilities
  }
  if (settings.sudo) {
    // With the second, the guest takes NET_ADMIN out of the reach of setuid programs.
    added.insert(added.end(), {"AUDIT_WRITE", "SETPCAP"});
  }
  if (settings.shm_size) {
    config["ShmSize"] = settings.shm_size->bytes;
  }
  if (settings.gpus.value_or(0) != 0) {
    config["DeviceRequests"].emplace_array().emplace_back(json::object{
        {"Count", settings.gpus.value_or(0)}, {"Capabilities", json::parse(R"([["gpu"]])")}});
  }
  const bool mounts_tmp = std::ranges::any_of(
      mounts_, [](const json::value& mount) { return string_at(mount, {"Target"}) == "/tmp"; });
  if (settings.read_only_root && !mounts_tmp) {
    config["Tmpfs"].emplace_object()["/tmp"] = "rw,exec,nosuid,nodev,mode=1777";
  }
  if (settings.is_routed) {
    // The guest gives the capability up before it runs any command.
    config["CapAdd"].as_array().emplace_back("NET_ADMIN");
    config["Sysctls"] = {{"net.ipv4.ip_unprivileged_port_start", "0"}};
  }
  return config;
}

json::object ContainerSpec::request(const std::string& guest_path, const StringMap& own_mounts,
                                    const std::vector<Mount>& guards, const Ports& ports,
                                    json::object labels) const {
  json::object host = host_config();
  json::array& mounts = host["Mounts"].as_array();
  for (const Mount& guard : guards) {
    mounts.push_back({{"Type", "bind"},
                      {"Source", guard.source},
                      {"Target", guard.target},
                      {"ReadOnly", guard.read_only}});
  }
  bool mounts_guest = false;
  for (const auto& [source, target] : own_mounts) {
    mounts.push_back(
        {{"Type", "bind"}, {"Source", source}, {"Target", target}, {"ReadOnly", true}});
    mounts_guest = mounts_guest || target == guest_path;
  }
  if (!mounts_guest && context_.settings.read_only_root) {
    mounts.push_back({{"Type", "volume"},
                      {"Target", fs::path{guest_path}.parent_path().parent_path().native()}});
  }
  json::object exposed;
  json::object bindings;
  for (const PublishedPort& port : ports) {
    const std::string inside = std::to_string(port.container_port) + "/tcp";
    exposed[inside].emplace_object();
    bindings.emplace(inside, json::array{})
        .first->value()
        .as_array()
        .push_back({{"HostIp", port.address},
                    {"HostPort", port.host_port == 0 ? "" : std::to_string(port.host_port)}});
  }
  host["PortBindings"] = std::move(bindings);
  // The settings' env goes to the guest and not here, where inspect and commit would show it.
  return {{"Image", context_.settings.image.value_or("")},
          {"Entrypoint", json::array{guest_path}},
          {"Cmd", json::array{"init"}},
          {"User", "0:0"},
          {"Env", context_.settings.is_routed || context_.settings.is_served
                      ? json::array{}
                      : proxy_variables(context_.engine.endpoint())},
          {"WorkingDir", "/"},
          {"StopSignal", "SIGTERM"},
          {"Healthcheck", json::object{{"Test", json::array{"NONE"}}}},
          {"Labels", std::move(labels)},
          {"ExposedPorts", std::move(exposed)},
          {"HostConfig", std::move(host)}};
}

}  // namespace envhost::docker
