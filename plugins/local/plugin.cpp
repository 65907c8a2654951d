// The local backend: the guest runs as a child of the host, confined or not, and ends with it.
#include <sys/stat.h>

#include <envhost/limits.hpp>
#include <envhost/operations/commands.hpp>
#include <envhost/operations/folders.hpp>
#include <envhost/operations/forks.hpp>
#include <envhost/variable.hpp>

#include "confinement.hpp"
#include "link/program_transport.hpp"
#include "paths/real_path.hpp"
#include "wire/options.hpp"

namespace envhost::local {
namespace {

struct Settings : link::GuestSettings {
  std::string workspace;
  std::optional<bool> confine;
  Confinement confinement;

  void fields(auto& field) {
    field.optional("workspace", workspace,
                   "The folder to work in, made if missing; by default the current directory.",
                   {.path = true});
    field.optional("confine", confine, "Keep commands from the rest of this machine.");
    confinement.fields(field);
    GuestSettings::fields(field);
  }
};

// Refuses confinement settings without `confine`, since their user believes commands are confined.
void refuse_confinement_settings(const json::object& given) {
  const json::object schema = schema_of<Confinement>(Direction::input);
  for (const auto& setting : given) {
    if (schema.at("properties").as_object().contains(setting.key())) {
      throw Error{Code::invalid_argument, "[local] " + std::string{setting.key()} +
                                              " has an effect only with confine = true"};
    }
  }
}

// [local] env overrides the inherited variables, and both override the defaults.
StringMap clean_environment(StringMap variables, const Confinement& confinement, const View& view) {
  for (const std::string& name : confinement.inherit_env) {
    if (const auto value = variable(name.c_str())) {
      variables.emplace(name, *value);
    }
  }
  variables.insert(view.variables.begin(), view.variables.end());
  variables.insert({{"HOME", view.home}, {"LANG", "C.UTF-8"}});
  return variables;
}

std::vector<std::string> describe_confinement(const Confinement& confinement, const View& view,
                                              const ControlGroup& group) {
  std::string hidden;
  std::string writable;
  std::string read_only;
  for (const Mount& mount : view.mounts) {
    if (mount.kind == Mount::Kind::read_only && !lies_in(mount.target, "/.envhost")) {
      read_only += ' ' + mount.target;
    } else if (mount.kind == Mount::Kind::read_write && !mount.handle &&
               mount.source != view.caches) {
      writable += ' ' + mount.target;
    } else if (mount.kind == Mount::Kind::text && mount.source.empty()) {
      hidden += ' ' + mount.target;
    }
  }
  return {"writable:" + writable,
          "private and empty at the start: /tmp /var/tmp /dev/shm " + view.home,
          "read-only:" + read_only,
          "hidden in your tools:" + (hidden.empty() ? " nothing" : hidden),
          "package caches: " + (view.caches.empty() ? "not kept" : "kept in " + view.caches),
          confinement.is_routed ? "network: its own, and what [network] allows"
          : confinement.network ? "network: this machine's"
                                : "network: none",
          confinement.filter_calls ? "system calls: filtered" : "system calls: all",
          "memory: " + (confinement.memory
                            ? confinement.memory->text() +
                                  (group.limits_memory() ? " in sum" : " for each process")
                            : "no limit"),
          "processes: " + (::getuid() == 0 && !group.limits_pids()
                               ? "no limit, since Linux sets none for root"
                               : "at most " + std::to_string(confinement.pids))};
}

// Zero if there is no such folder.
std::pair<dev_t, ino_t> folder_identity(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return {status.st_dev, status.st_ino};
}

class Local final : public link::GuestBackend {
 public:
  using Settings = local::Settings;

  explicit Local(const Setup& setup)
      : GuestBackend{setup, "local"}, settings_{from_object<Settings>(setup.settings)} {
    if (!settings_.confine) {
      refuse_confinement_settings(setup.settings);
    } else if (*settings_.confine) {
      find_bubblewrap(writable_folders(setup, settings_.confinement));
      if (const auto& memory = settings_.confinement.memory;
          memory && memory->bytes < 16 * limits::mib) {
        throw Error{Code::invalid_argument,
                    "[local] memory is " + memory->text() +
                        ", and a shell needs 16 MiB; give a unit, like \"2GiB\""};
      }
    }
    offer<LocateWorkspace>([this](LocateWorkspace, Call&) {
      return LocateWorkspace::Result{this->setup().workspace};
    });
    offer_routing([this] { isolate_network(); });
  }

  Result call(Call& call) override {
    if (!settings_.confine.value_or(false)) {
      return GuestBackend::call(call);
    }
    follow_workspace(call);
    Result result = GuestBackend::call(call);
    if (call.operation == WriteFile::about.name || call.operation == MoveFile::about.name) {
      const json::object& arguments = call.arguments.object();
      if (is_in_private_home(
              text_at(arguments, arguments.contains("destination") ? "destination" : "path"))) {
        add_note(result,
                 "This home folder is the sandbox's own. The user does not see the file, and it is "
                 "gone when the environment ends.");
      }
    }
    return result;
  }

 private:
  bool is_in_private_home(std::string_view path) {
    const std::lock_guard lock{mutex_};
    const std::string place =
        path.starts_with("~/") ? home_ + std::string{path.substr(1)} : std::string{path};
    return lies_in(place, home_) &&
           std::ranges::none_of(kept_, [&](const std::string& top) { return lies_in(place, top); });
  }

  wire::ResolveOptions::Result resolve(const wire::ResolveOptions& request,
                                       const Call& /*call*/) override {
    json::object settings;
    const bool is_confined = settings_.confine.value_or(false);
    wire::refuse_option(request.image.has_value(), "image");
    wire::refuse_option(request.cpus.has_value(), "cpus");
    wire::refuse_option(request.memory && !is_confined, "memory");
    if (request.memory) {
      wire::check_memory(*request.memory, settings_.confinement.memory);
      settings["memory"] = request.memory->bytes;
    }
    if (request.working_dir) {
      wire::check_working_dir(*request.working_dir);
      wire::refuse_option(
          !is_confined || !can_show_workspace_at(*request.working_dir, settings_.confinement),
          "workingDir");
      settings["working_dir"] = *request.working_dir;
    } else if (request.original_path &&
               (is_confined ? !settings_.confinement.working_dir : request.names_original)) {
      if (can_show_workspace_at(*request.original_path, settings_.confinement)) {
        settings["working_dir"] = *request.original_path;
      }
      // Of an unconfined command's freedom, it keeps as much as it can.
      if (!is_confined) {
        settings.insert({{"confine", true}, {"network", true}, {"tools", true}});
      }
    }
    return {settings};
  }

  void isolate_network() {
    if (!settings_.confine.value_or(false) || settings_.confinement.network) {
      throw Error{Code::unsupported,
                  settings_.confine.value_or(false)
                      ? "[local] network = true shares this machine's network, where no rule "
                        "holds; remove it, or take \"network\" out of the pipeline"
                      : "no rule holds for unconfined commands; set [local] confine = true, or "
                        "give --confine"};
    }
    settings_.confinement.is_routed = true;
  }

  // A mount stays with its folder when that is moved aside, so a new folder needs a new guest.
  void follow_workspace(const Call& call) {
    const auto now = folder_identity(setup().workspace);
    std::unique_lock lock{mutex_};
    if (!mounted_ || *mounted_ == now || is_stopped()) {
      return;
    }
    if (now.second == 0) {
      throw Error{Code::not_found, "the workspace " + in_quotes(setup().workspace) +
                                       " has been moved or deleted; make it again"};
    }
    mounted_.reset();
    lock.unlock();
    setup().log(LogLevel::warning, "the workspace is a new folder, so its processes are ended");
    restart(call);
  }

  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = settings_.confine.value_or(false);
    traits.own_files = true;
    traits.descriptors = 1;
    // The operator's own choices hold for sandboxes too.
    json::object sandbox{{"working_dir", "/home/user"}};
    for (const auto& given : setup().settings) {
      sandbox.erase(given.key());
    }
    sandbox["confine"] = true;
    traits.sandbox_settings = std::move(sandbox);
    if (traits.isolated) {
      traits.offline_settings = json::object{{"network", false}};
    }
  }

  Guest connect(const Call& call) override {
    link::make_workspace(setup());
    if (settings_.confine.value_or(false)) {
      return connect_confined(settings_.confinement, call);
    }
    return {.transport = link::start_local_guest(setup().guest_dir),
            .configuration = settings_.configuration(setup().workspace)};
  }

  Guest connect_confined(const Confinement& confinement, const Call& call) {
    const std::lock_guard lock{mutex_};
    mounted_ = folder_identity(setup().workspace);
    // Joining a control group is slow, so it is done only for limits that the user has set.
    if (!group_) {
      group_.emplace(
          confinement.memory ? std::optional{confinement.memory->bytes} : std::nullopt,
          setup().settings.contains("pids") ? std::optional{confinement.pids} : std::nullopt);
    }
    const View view = plan_view(setup(), confinement);
    if (lies_in(view.home, real_path(setup().workspace).native())) {
      setup().log(LogLevel::warning,
                  "the workspace holds your home folder, so confinement protects little; choose a "
                  "project's folder with --workspace");
    }
    home_ = view.home;
    kept_ = {setup().workspace};
    for (const Mount& mount : view.mounts) {
      kept_.insert(kept_.end(),
                   mount.kind == Mount::Kind::read_write || mount.kind == Mount::Kind::link ? 1 : 0,
                   mount.target);
    }
    wire::Configure configuration = settings_.configuration(view.workspace);
    configuration.env = clean_environment(settings_.env, confinement, view);
    configuration.beneath_workspace = !confinement.files_beyond_workspace;
    configuration.aliases[setup().workspace] = view.workspace;
    configuration.memory_bytes = confinement.memory ? confinement.memory->bytes : 0;
    configuration.max_processes = confinement.pids;
    return {.transport = start_confined_guest(setup(), confinement, view, *group_, call.cancel_fd),
            .configuration = std::move(configuration),
            .confinement = describe_confinement(confinement, view, *group_),
            .passes_sockets = true};
  }

  Settings settings_;
  std::mutex mutex_;
  std::optional<std::pair<dev_t, ino_t>> mounted_;
  std::optional<ControlGroup> group_;
  std::string home_;
  std::vector<std::string> kept_;  // where a write outlasts the environment
};

}  // namespace
}  // namespace envhost::local

ENVHOST_PLUGIN(envhost::local::Local, "local", ENVHOST_VERSION,
               "Runs commands on this machine, confined to the workspace if you ask for it.")
