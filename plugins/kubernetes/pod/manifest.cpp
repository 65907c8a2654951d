#include "pod/manifest.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "api/config_file.hpp"
#include "paths/real_path.hpp"
#include "text/json_path.hpp"

namespace envhost::kubernetes {
namespace {

// The pod's first process waits for the guest to be copied in, and gives up if none arrives.
constexpr const char* await_guest = R"sh(
PATH=$PATH:/usr/bin:/bin left=$1
while [ "$((left -= 1))" -ge 0 ]; do
  for guest in "$0"/envhost-*/guest-*; do
    if [ -x "$guest" ]; then exec "$guest" init; fi
  done
  sleep 1 || exit
done
)sh";

// These capabilities let root install packages, own files, switch users and signal processes.
// With the last, undo can give a file its capabilities back.
const json::array root_capabilities{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID",
                                    "KILL",  "SETGID",       "SETUID", "SETFCAP"};

// Returns the member `key`, and creates it if the template has none.
json::value& part(json::value& parent, std::string_view key, json::kind kind) {
  json::value& found = parent.as_object()[key];
  if (found.is_null()) {
    found =
        kind == json::kind::array ? json::value(json::array_kind) : json::value(json::object_kind);
  }
  if (found.kind() != kind) {
    throw Error{Code::invalid_argument, "[kubernetes] pod_template: " + in_quotes(key) +
                                            " must be " +
                                            (kind == json::kind::array ? "a list" : "a mapping")};
  }
  return found;
}

json::value& mapping(json::value& parent, std::string_view key) {
  return part(parent, key, json::kind::object);
}

json::array& list(json::value& parent, std::string_view key) {
  return part(parent, key, json::kind::array).get_array();
}

// A setting wins over the template's value, which wins over the default.
void merge_field(json::value& parent, std::string_view key, const json::value& fallback,
                 const std::optional<json::value>& setting = {}) {
  if (json::value& value = parent.as_object()[key]; setting || value.is_null()) {
    value = setting.value_or(fallback);
  }
}

std::optional<json::value> quantity(const std::optional<ByteSize>& size) {
  return size ? std::optional<json::value>{json::string{std::to_string(size->bytes)}}
              : std::nullopt;
}

std::optional<json::value> quantity(const std::optional<Cores>& count) {
  return count ? std::optional{count->to_tree()} : std::nullopt;
}

json::value read_template(const Settings& settings) {
  json::value pod = settings.pod_template ? read_yaml_file(*settings.pod_template) : json::object{};
  const std::string kind = string_at(pod, {"kind"});
  if ((!kind.empty() && kind != "Pod") ||
      (settings.pod_template && !value_at(pod, {"spec"}).is_object())) {
    throw Error{Code::invalid_argument, "[kubernetes] pod_template " +
                                            in_quotes(settings.pod_template.value_or("")) +
                                            " must hold one Pod, with a \"spec\""};
  }
  pod.as_object()["apiVersion"] = "v1";
  pod.as_object()["kind"] = "Pod";
  for (const char* key : {"name", "generateName", "namespace", "resourceVersion", "uid"}) {
    mapping(pod, "metadata").as_object().erase(key);
  }
  mapping(mapping(pod, "metadata"), "labels");
  // An autoscaler would take a pod with no controller and a small request for one that can move.
  json::value& annotations = mapping(mapping(pod, "metadata"), "annotations");
  merge_field(annotations, "karpenter.sh/do-not-disrupt", "true");
  merge_field(annotations, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
  return pod;
}

json::value& own_container(json::value& spec, const Settings& settings) {
  json::array& containers = list(spec, "containers");
  const std::string wanted = settings.container.value_or("main");
  if (containers.empty()) {
    containers.push_back(json::object{{"name", wanted}});
  }
  auto* found = std::ranges::find(containers, wanted,
                                  [](const json::value& one) { return string_at(one, {"name"}); });
  found = found == containers.end() && !settings.container ? containers.begin() : found;
  if (found == containers.end() || !found->is_object()) {
    throw Error{Code::invalid_argument,
                "[kubernetes] pod_template has no container " + in_quotes(wanted)};
  }
  merge_field(*found, "name", json::string{wanted});
  return *found;
}

void limit_resources(json::value& container, const Settings& settings) {
  const bool has_own_cpu = !value_at(container, {"resources", "limits", "cpu"}).is_null();
  const json::value memory_request = value_at(container, {"resources", "requests", "memory"});
  const json::value cpu_request = value_at(container, {"resources", "requests", "cpu"});
  // A default limit below the template's request would be refused.
  json::value& limits = mapping(mapping(container, "resources"), "limits");
  merge_field(limits, "memory", memory_request.is_null() ? "2Gi" : memory_request,
              quantity(settings.memory));
  merge_field(limits, "ephemeral-storage", "10Gi", quantity(settings.disk));
  if (settings.cpus || cpu_request.is_null()) {
    merge_field(
        limits, "cpu",
        Cores{std::max<std::int64_t>(2000, settings.cpu_request.value_or(Cores{}).thousandths)}
            .to_tree(),
        quantity(settings.cpus));
  }
  // Kubernetes sets an omitted request to its limit.
  json::value& requests = mapping(mapping(container, "resources"), "requests");
  merge_field(requests, "ephemeral-storage", "0");
  if (settings.memory) {
    requests.as_object().erase("memory");
  }
  if (settings.cpu_request || !has_own_cpu) {
    merge_field(requests, "cpu",
                Cores{std::min<std::int64_t>(100, settings.cpus.value_or(Cores{100}).thousandths)}
                    .to_tree(),
                quantity(settings.cpu_request));
  }
}

void restrict_privileges(json::value& spec, json::value& container) {
  const bool is_not_root = flag_at(spec, {"securityContext", "runAsNonRoot"}) ||
                           flag_at(container, {"securityContext", "runAsNonRoot"});
  json::value& context = mapping(container, "securityContext");
  if (!flag_at(context, {"privileged"})) {
    merge_field(context, "allowPrivilegeEscalation", false);
    merge_field(context, "capabilities",
                json::object{{"drop", json::array{"ALL"}},
                             {"add", is_not_root ? json::array{} : root_capabilities}});
  }
}

void mount_empty_folder(json::array& volumes, json::value& container, std::string_view name,
                        std::string_view path) {
  json::array& mounts = list(container, "volumeMounts");
  if (std::ranges::count(mounts, path,
                         [](const auto& one) { return string_at(one, {"mountPath"}); }) == 0) {
    mounts.push_back(json::object{{"name", name}, {"mountPath", path}});
    volumes.push_back(json::object{{"name", name}, {"emptyDir", json::object{}}});
  }
}

json::array first_command(const Settings& settings) {
  const std::string timeout_seconds =
      std::to_string(std::max<std::int64_t>(settings.orphan_timeout.whole_seconds(), 300));
  if (settings.guest_image) {
    return {delivered_guest, "init", timeout_seconds};
  }
  // Kubernetes reads $$ as $, and would expand $(NAME).
  return {"/bin/sh", "-c", boost::replace_all_copy(std::string{await_guest}, "$", "$$"),
          guest_volume, timeout_seconds};
}

// The init container copies the main one's resources, so it adds nothing to the pod's quota.
json::object guest_init_container(const json::value& container, const std::string& image) {
  json::object init{{"name", "envhost-guest"},
                    {"image", image},
                    {"command", json::array{"/envhost-guest", "install", delivered_guest}},
                    {"volumeMounts", json::array(1, json::object{{"name", "envhost-guest"},
                                                                 {"mountPath", guest_volume}})}};
  for (const char* key : {"resources", "securityContext", "imagePullPolicy"}) {
    if (const json::value& value = value_at(container, {key}); !value.is_null()) {
      init[key] = value;
    }
  }
  return init;
}

// The deepest mount at or above the workspace decides.
bool shares_workspace(const json::value& spec, const json::value& container,
                      const std::string& workspace) {
  std::string deepest;
  std::string volume_name;
  for (const json::value& mount : items_at(container, {"volumeMounts"})) {
    const std::string path = string_at(mount, {"mountPath"});
    if (lies_in(workspace, path) && path.size() > deepest.size()) {
      deepest = path;
      volume_name = string_at(mount, {"name"});
    }
  }
  return std::ranges::any_of(items_at(spec, {"volumes"}), [&](const json::value& volume) {
    const json::object* keys = volume.if_object();
    return keys != nullptr && !deepest.empty() && text_at(*keys, "name") == volume_name &&
           !keys->contains("emptyDir") && !keys->contains("ephemeral");
  });
}

}  // namespace

Manifest make_manifest(const Settings& settings) {
  if (settings.cpus && settings.cpus->thousandths == 0) {
    throw Error{Code::invalid_argument, "[kubernetes] cpus must be at least 0.001"};
  }
  json::value pod = read_template(settings);
  json::value& spec = mapping(pod, "spec");
  spec.as_object()["restartPolicy"] = "Never";
  merge_field(spec, "automountServiceAccountToken", false);
  merge_field(spec, "enableServiceLinks", false);
  merge_field(spec, "terminationGracePeriodSeconds", 1);
  merge_field(spec, "activeDeadlineSeconds", 24 * 3600,
              settings.deadline ? std::optional<json::value>{settings.deadline->whole_seconds()}
                                : std::nullopt);
  merge_field(mapping(spec, "securityContext"), "seccompProfile",
              json::object{{"type", "RuntimeDefault"}});
  if (settings.runtime_class) {
    spec.as_object()["runtimeClassName"] = *settings.runtime_class;
  }
  // Add these keys before taking references, since a new key moves the object's other members.
  list(spec, "volumes");
  list(spec, "initContainers");

  json::value& container = own_container(spec, settings);
  const std::string image = settings.image.value_or(string_at(container, {"image"}));
  if (image.empty() && settings.allow_images.empty()) {
    throw Error{Code::invalid_argument,
                "[kubernetes] needs image = \"NAME\", or pod = \"NAME\" to attach"};
  }
  container.as_object()["image"] = image;
  container.as_object().erase("args");
  container.as_object()["command"] = first_command(settings);
  merge_field(container, "terminationMessagePolicy", "FallbackToLogsOnError");
  limit_resources(container, settings);
  restrict_privileges(spec, container);
  mount_empty_folder(list(spec, "volumes"), container, "envhost-guest", guest_volume);
  // Any other workspace may be a folder of the image, which a volume would hide.
  if (settings.workspace == default_workspace && !settings.workspace_in_image) {
    mount_empty_folder(list(spec, "volumes"), container, "envhost-workspace", default_workspace);
  }
  if (settings.guest_image) {
    list(spec, "initContainers").push_back(guest_init_container(container, *settings.guest_image));
  }
  std::string name = string_at(container, {"name"});
  const bool is_shared = shares_workspace(spec, container, settings.workspace);
  return {std::move(pod), std::move(name), image, is_shared};
}

}  // namespace envhost::kubernetes
