// The local backend: the guest runs as a child of the host, confined or not, and ends with it.
#include <envhost/limits.hpp>
#include <envhost/operations/forks.hpp>
#include <envhost/variable.hpp>

#include "confinement.hpp"
#include "link/program_transport.hpp"
#include "paths/real_path.hpp"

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
  variables.insert({{"HOME", view.home}, {"LANG", "C.UTF-8"}});
  return variables;
}

std::vector<std::string> describe_confinement(const Confinement& confinement, const View& view) {
  std::string writable;
  std::string read_only;
  for (const Mount& mount : view.mounts) {
    if (mount.kind == Mount::Kind::read_only) {
      read_only += ' ' + mount.target;
    } else if (mount.kind == Mount::Kind::read_write && !mount.handle) {
      writable += ' ' + mount.target;
    }
  }
  return {"writable:" + writable,
          "private and empty at the start: /tmp /var/tmp /dev/shm " + view.home,
          "read-only:" + read_only,
          confinement.network ? "network: this machine's" : "network: none",
          "memory: " +
              (confinement.memory ? confinement.memory->text() + " for each process" : "no limit"),
          "processes: " + (::getuid() == 0 ? "no limit, since Linux sets none for root"
                                           : "at most " + std::to_string(confinement.pids))};
}

class Local final : public link::GuestBackend {
 public:
  using Settings = local::Settings;

  explicit Local(const Setup& setup)
      : GuestBackend{setup, "local"}, settings_{from_object<Settings>(setup.settings)} {
    if (!settings_.confine) {
      refuse_confinement_settings(setup.settings);
    } else if (*settings_.confine) {
      find_bubblewrap(setup);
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
  }

 private:
  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = settings_.confine.value_or(false);
    traits.own_files = true;
    traits.descriptors = 1;
    // The operator's own choices hold for sandboxes too.
    json::object sandbox{{"working_dir", "/home/user"}, {"files_beyond_workspace", true}};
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
    const View view = plan_view(setup(), confinement);
    if (lies_in(view.home, real_path(setup().workspace).native())) {
      setup().log(LogLevel::warning,
                  "the workspace holds your home folder, so confinement protects little; choose a "
                  "project's folder with --workspace");
    }
    wire::Configure configuration = settings_.configuration(view.workspace);
    configuration.env = clean_environment(settings_.env, confinement, view);
    configuration.beneath_workspace = !confinement.files_beyond_workspace;
    configuration.aliases[setup().workspace] = view.workspace;
    configuration.memory_bytes = confinement.memory ? confinement.memory->bytes : 0;
    configuration.max_processes = confinement.pids;
    return {.transport = start_confined_guest(setup(), confinement, view, call.cancel_fd),
            .configuration = std::move(configuration),
            .confinement = describe_confinement(confinement, view)};
  }

  Settings settings_;
};

}  // namespace
}  // namespace envhost::local

ENVHOST_PLUGIN(envhost::local::Local, "local", ENVHOST_VERSION,
               "Runs commands on this machine, confined to the workspace if you ask for it.")
