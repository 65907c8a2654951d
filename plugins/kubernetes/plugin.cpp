// The Kubernetes backend: the guest runs in a pod, and is reached through the API server's exec.
#include <envhost/limits.hpp>
#include <envhost/stable_hash.hpp>

#include "http/retry.hpp"
#include "link/guest_installer.hpp"
#include "link/run_program.hpp"
#include "pod/lease.hpp"
#include "stream/exec_transport.hpp"
#include "text/json_path.hpp"
#include "wire/own_call.hpp"

namespace envhost::kubernetes {
namespace {

constexpr std::int64_t longest_ms = 300'000;
constexpr std::int64_t twin_memory = 256 * limits::mib;

link::Finished run_in_pod(Cluster& cluster, const ExecTarget& target,
                          const std::vector<std::string>& argv, std::string_view input,
                          int cancel_fd) {
  const std::unique_ptr<Exec> exec = cluster.exec(target, argv, cancel_fd);
  exec->send(input);
  exec->end_input();
  link::Finished run;
  const Deadline end = after_ms(longest_ms);
  for (exec->advance(run.out, run.err); !exec->outcome(); exec->advance(run.out, run.err)) {
    std::array fds{exec->poll_request(), pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, exec->next_due());
    if (fds[1].revents != 0) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    if (Clock::now() >= end || run.out.size() + run.err.size() > limits::mib) {
      throw Error{Code::unavailable, "a program in the pod " + target.pod +
                                         " took over 5 minutes, or printed over 1 MiB"};
    }
  }
  const Exec::Outcome outcome = exec->outcome().value_or(Exec::Outcome{});
  if (contains(outcome.message, "\"/bin/sh\"")) {
    throw Error{Code::unsupported,
                "the pod " + target.pod +
                    " has no /bin/sh to take in envhost's guest; let envhost make "
                    "the pod, with [kubernetes] guest_image"};
  }
  if (!outcome.exit_code) {
    throw Error{Code::unavailable,
                "cannot run a program in the pod " + target.pod + ": " + outcome.message};
  }
  run.exit_code = *outcome.exit_code;
  return run;
}

void refuse_settings_of_own_pods(const json::object& given) {
  const json::value schema = schema_of<PodSettings>(Direction::input);
  for (const auto& setting : given) {
    if (members_at(schema, {"properties"}).contains(setting.key())) {
      throw Error{Code::invalid_argument, "[kubernetes] " + std::string{setting.key()} +
                                              " has no effect on an existing pod; drop it or pod"};
    }
  }
}

Settings checked_settings(const json::object& given) {
  auto settings = from_object<Settings>(given);
  if (!settings.workspace.starts_with('/')) {
    throw Error{Code::invalid_argument,
                "[kubernetes] workspace is a path in the pod, so it must be absolute; " +
                    in_quotes(settings.workspace) +
                    " is not. To get a folder of yours there, fork it or use import_archive"};
  }
  if (settings.pod == "") {
    throw Error{Code::invalid_argument, "[kubernetes] pod is empty; give its name"};
  }
  if (settings.pod) {
    refuse_settings_of_own_pods(given);
  }
  return settings;
}

// A layer that makes its own calls restores the files. Other callers must first learn of the loss.
bool may_replace_lost_pod(const Call& call) {
  return call.operation == StartEnvironment::about.name ||
         call.context.object().contains(wire::own_call_key);
}

// A new node runs pods before its certificate is signed, or its tunnel is up.
bool is_node_not_ready(std::string_view message) {
  return contains(message, "tls: internal error") || contains(message, "error dialing backend") ||
         contains(message, "No agent available");
}

class Kubernetes final : public link::GuestBackend {
 public:
  using Settings = kubernetes::Settings;

  explicit Kubernetes(const Setup& given)
      : GuestBackend{given, "kubernetes"},
        settings_{checked_settings(given.settings)},
        cluster_{
            Cluster::find({settings_.kubeconfig, settings_.context, settings_.namespace_name})},
        lease_{setup(), settings_, *cluster_} {
    if (!lease_.is_attached()) {
      offer_machine([this](Setup passing) {
        passing.settings["image"] = lease_.pinned_image();
        passing.settings["auto_remove"] = true;
        passing.settings["memory"] = twin_memory;
        passing.settings["cpu_request"] = "10m";
        return std::make_unique<Kubernetes>(passing);
      });
    }
  }

  void close(Closing how) override {
    const bool ends = how == Closing::destroy && settings_.auto_remove;
    if (ends && lease_.is_attached()) {
      end_guest();
    }
    GuestBackend::close(how);
    if (ends) {
      lease_.release(-1);
    }
  }

 private:
  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = true;
    traits.own_files = lease_.has_own_files();
  }

  wire::ResolveOptions::Result resolve(const wire::ResolveOptions& request,
                                       const Call& call) override {
    const Manifest* manifest = lease_.manifest();
    if (manifest == nullptr) {
      return GuestBackend::resolve(request, call);
    }
    if (request.is_for_fork) {
      return {{{"image", lease_.pinned_image()}}};
    }
    json::object resolved;
    if (request.image) {
      if (request.image != manifest->image) {
        wire::check_image_is_allowed(*request.image, settings_.allow_images, "kubernetes");
      }
      resolved["image"] = *request.image;
    }
    if (request.working_dir) {
      wire::check_working_dir(*request.working_dir);
      Settings moved = settings_;
      moved.workspace = std::filesystem::path{*request.working_dir}.lexically_normal();
      moved.workspace_in_image = true;
      if (make_manifest(moved).shares_workspace) {
        throw Error{Code::permission_denied,
                    in_quotes(moved.workspace) +
                        " is on a volume that pods share; give another \"workingDir\""};
      }
      resolved["workspace"] = *request.working_dir;
      resolved["workspace_in_image"] = true;
    }
    // A client's figure would replace the template's limit, which may be the lower one.
    const auto require_known_limit = [&](bool is_set, const char* resource, const char* usual,
                                         const std::string& setting) {
      for (const json::value& container : items_at(manifest->pod, {"spec", "containers"})) {
        if (!is_set && string_at(container, {"name"}) == manifest->container &&
            string_at(container, {"resources", "limits", resource}) != usual) {
          throw Error{Code::permission_denied,
                      "this pipeline's pod template decides " + in_quotes(setting) +
                          "; the server's operator can set the most in [kubernetes] " + setting};
        }
      }
    };
    if (request.memory) {
      require_known_limit(settings_.memory.has_value(), "memory", "2Gi", "memory");
      wire::check_memory(*request.memory, settings_.memory.value_or(ByteSize{2048 * limits::mib}));
      resolved["memory"] = request.memory->bytes;
    }
    if (request.cpus) {
      require_known_limit(settings_.cpus.has_value(), "cpu", "2000m", "cpus");
      const auto cores = [](const Cores& count) {
        return static_cast<double>(count.thousandths) / 1000;
      };
      wire::check_cpus(*request.cpus, cores(settings_.cpus.value_or(Cores{2000})));
      resolved["cpus"] = *request.cpus;
      resolved["cpu_request"] =
          std::min(*request.cpus, cores(settings_.cpu_request.value_or(Cores{100})));
    }
    return {resolved};
  }

  Guest connect(const Call& call) override {
    const ExecTarget target = lease_.acquire(call, may_replace_lost_pod(call));
    const std::string program = place_guest(target, call.cancel_fd);
    const bool by_session = outlives_host() && !setup().lasting;
    GuestAddress guest{
        .target = target,
        .program = program,
        .name = stable_hash(
            program + (by_session ? setup().session + setup().workspace : setup().environment_id)),
        .orphan_seconds = settings_.auto_remove ? settings_.orphan_timeout.whole_seconds() : 0};

    wire::Configure configuration = settings_.configuration(settings_.workspace);
    configuration.beneath_workspace = false;
    configuration.ephemeral = true;
    configuration.place = lease_.place();
    configuration.sandbox = target.pod;
    configuration.own_container = !lease_.is_attached();
    if (covers_machine()) {
      configuration.image = lease_.pin_image(call.cancel_fd);
    }
    return {.transport = std::make_unique<ExecTransport>(
                cluster_, std::move(guest),
                [this](int cancel_fd) { return lease_.find_loss(cancel_fd).has_value(); },
                call.cancel_fd),
            .configuration = std::move(configuration),
            .sandbox_id = target.pod};
  }

  std::string place_guest(const ExecTarget& target, int cancel_fd) {
    for (Backoff backoff{longest_outage_ms};;) {
      try {
        return settings_.guest_image ? use_guest_image(target, cancel_fd)
                                     : copy_guest(target, cancel_fd);
      } catch (const Error& error) {
        if (error.code() == Code::cancelled) {
          throw;
        }
        const Diagnosis diagnosis = diagnose();
        if (diagnosis.outlook == Outlook::gone || !is_node_not_ready(error.what()) ||
            !backoff.wait(cancel_fd)) {
          throw Error{error.code(), diagnosis.reason.value_or(error.what())};
        }
      }
    }
  }

  std::string use_guest_image(const ExecTarget& target, int cancel_fd) {
    std::string program{delivered_guest};
    if (run_in_pod(*cluster_, target, {program, "resume", "none"}, {}, cancel_fd).exit_code ==
        wire::exit_no_relay) {
      return program;
    }
    // A pod may have outlived an upgrade of envhost, and still hold the guest that it started with.
    try {
      return copy_guest(target, cancel_fd);
    } catch (const Error& error) {
      if (error.code() != Code::unsupported) {
        throw;
      }
      throw Error{Code::unsupported,
                  "[kubernetes] guest_image holds no guest of this release that runs on this node; "
                  "build it anew"};
    }
  }

  std::string copy_guest(const ExecTarget& target, int cancel_fd) {
    const std::string preamble =
        lease_.is_attached() ? "" : "TMPDIR=" + std::string{guest_volume} + '\n';
    return link::install_guest(setup().guest_dir, [&](const std::string& script,
                                                      std::string_view input) {
      return run_in_pod(*cluster_, target, {"/bin/sh", "-c", preamble + script}, input, cancel_fd);
    });
  }

  // A pod cannot be stopped, so a stop ends the guest's processes and keeps the files.
  void before_stop() override {
    try {
      if (outlives_host() && state().status == Status::initializing && !lease_.find_loss(-1)) {
        end_old_guest();
      }
    } catch (const Error& error) {
      setup().log(LogLevel::debug, std::string{"ending the guest: "} + error.what());
    }
    end_guest();
  }

  // Ends the guest of an earlier envhost. This often throws, as the guest ends before it answers.
  void end_old_guest() {
    link::Connection{connect({}).transport, {}, -1}.call({.operation = wire::ShutDown::about.name});
  }

  void stop(const Call& call, bool remove) override {
    if (remove) {
      lease_.release(call.cancel_fd);
    }
  }

  [[nodiscard]] bool outlives_host() const override { return lease_.outlives_host(); }

  void accept_loss() override { lease_.accept_loss(); }

  Diagnosis diagnose() override {
    try {
      const std::optional<std::string> loss = lease_.find_loss(-1);
      return {loss, loss ? Outlook::gone : Outlook::running};
    } catch (const std::exception& error) {
      return {error.what(), Outlook::unknown};
    }
  }

  Settings settings_;
  std::shared_ptr<Cluster> cluster_;
  Lease lease_;
};

}  // namespace
}  // namespace envhost::kubernetes

ENVHOST_PLUGIN(envhost::kubernetes::Kubernetes, "kubernetes", ENVHOST_VERSION,
               "Runs commands in a pod of any image, or in one that exists.")
