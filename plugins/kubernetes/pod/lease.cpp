#include "pod/lease.hpp"

#include <envhost/stable_hash.hpp>

#include "http/client.hpp"
#include "http/retry.hpp"
#include "link/host_identity.hpp"
#include "pod/status.hpp"
#include "text/json_path.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"

namespace envhost::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr const char* manager_label = "app.kubernetes.io/managed-by";
constexpr const char* environment_label = "envhost-environment";
// Cloned machines look like one that was restarted, so only a host of the same boot is judged.
constexpr const char* boot_label = "envhost-boot";
constexpr const char* owner_annotation = "envhost-owner";

constexpr auto time_between_sweeps = 5min;
// An ended pod is kept this long, since its host may still want to read why it ended.
constexpr std::time_t seconds_to_read_an_end = 60;
// A sweep delays a pod's start, so after this long it leaves the rest to the next sweep.
constexpr auto longest_sweep = 10s;
constexpr std::int64_t delete_retry_ms = 10'000;

bool is_due(const Cluster& cluster) {
  static std::mutex mutex;
  static std::map<std::string, Clock::time_point> next_sweeps;
  const std::lock_guard lock{mutex};
  Clock::time_point& next = next_sweeps[cluster.server() + ' ' + cluster.namespace_name()];
  if (Clock::now() < next) {
    return false;
  }
  next = Clock::now() + time_between_sweeps;
  return true;
}

bool ended_long_ago(const json::value& pod) {
  // Times in UTC compare as text.
  std::string latest = string_at(pod, {"metadata", "creationTimestamp"});
  for (const json::value& condition : items_at(pod, {"status", "conditions"})) {
    latest = std::max(latest, string_at(condition, {"lastTransitionTime"}));
  }
  return latest < timestamp({.tv_sec = wall_time().tv_sec - seconds_to_read_an_end});
}

bool has_dead_owner(const json::value& pod) {
  return link::is_dead(string_at(pod, {"metadata", "annotations", owner_annotation}));
}

// Succeeds if the pod is gone already.
void delete_pod(Cluster& cluster, const std::string& name, int cancel_fd) {
  try {
    cluster.request("DELETE", "pods/" + http_client::url_escaped(name), nullptr, cancel_fd,
                    delete_retry_ms);
  } catch (const ApiError& error) {
    if (error.reason() != "NotFound") {
      throw;
    }
  }
}

void remove_where(Cluster& cluster, const std::string& query, bool (*is_orphan)(const json::value&),
                  int cancel_fd) {
  const Clock::time_point end = Clock::now() + longest_sweep;
  std::string rest;
  do {
    const json::value page = cluster.request(
        "GET", "pods?limit=100&" + query + "&continue=" + http_client::url_escaped(rest), nullptr,
        cancel_fd, 0);
    for (const json::value& pod : items_at(page, {"items"})) {
      if (Clock::now() < end && is_orphan(pod)) {
        delete_pod(cluster, string_at(pod, {"metadata", "name"}), cancel_fd);
      }
    }
    rest = string_at(page, {"metadata", "continue"});
  } while (!rest.empty() && Clock::now() < end);
}

// A pod that is meant to outlive this process names no owner.
void label_as_ours(json::value& pod, const Setup& setup, bool outlives_host) {
  json::object& labels = pod.at("metadata").at("labels").as_object();
  labels[manager_label] = "envhost";
  labels[environment_label] = setup.environment_id;
  if (!outlives_host) {
    labels[boot_label] = link::this_boot();
    pod.at("metadata").at("annotations").as_object()[owner_annotation] = link::this_owner();
  }
}

// Deletes the pods of dead hosts, and pods that ended a while ago. A failure is only logged.
void remove_orphans(Cluster& cluster, const Setup& setup, int cancel_fd) {
  if (!is_due(cluster)) {
    return;
  }
  const std::string ours =
      "labelSelector=" +
      http_client::url_escaped(std::string{manager_label} + "=envhost," + environment_label);
  try {
    remove_where(cluster, ours + "%2C" + boot_label + "%3D" + link::this_boot(), has_dead_owner,
                 cancel_fd);
    remove_where(cluster,
                 ours + "&fieldSelector=" +
                     http_client::url_escaped(
                         "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"),
                 ended_long_ago, cancel_fd);
  } catch (const Error& error) {
    setup.log(error.code() == Code::cancelled ? LogLevel::debug : LogLevel::warning,
              std::string{"cannot clear away old pods: "} + error.what());
  }
}

// Its name holds the image's, so that another image in the settings is not overruled.
link::RememberedId digest_file(const Setup& setup, const Manifest& manifest) {
  return link::RememberedId{setup.state_dir + "/image-" + stable_hash(manifest.image)};
}

// The name is new, so a pod that has it comes from an earlier try of this same request.
void post(Cluster& cluster, const json::object& pod, int cancel_fd) {
  for (Backoff backoff{30'000};;) {
    try {
      // Without strict validation, a misspelt key in a template is dropped silently.
      cluster.request("POST", "pods?fieldValidation=Strict", &pod, cancel_fd);
      return;
    } catch (const ApiError& error) {
      if (error.reason() == "AlreadyExists") {
        return;
      }
      // Pods that are made at once compete to update their quota.
      if (error.reason() != "Conflict" || !backoff.wait(cancel_fd)) {
        const bool is_full = contains(error.what(), "exceeded quota");
        throw ApiError{is_full ? Code::busy : error.code(),
                       std::string{"cannot create a pod: "} + error.what(), error.http_status(),
                       error.reason()};
      }
    }
  }
}

}  // namespace

Lease::Lease(const Setup& setup, const Settings& settings, Cluster& cluster)
    : setup_{setup}, settings_{settings}, cluster_{cluster} {
  if (settings.pod) {
    target_ = {*settings.pod, settings.container.value_or("")};
    return;
  }
  target_.container = manifest_.emplace(make_manifest(settings)).container;
  if (outlives_host()) {
    // A server's environment keeps its pod when the settings change.
    const std::string key = setup.lasting ? ""
                                          : setup.session + '\n' + cluster.server() + '\n' +
                                                cluster.namespace_name() + '\n' + manifest_->image;
    target_.pod = remembered_.emplace(setup.state_dir + "/pod-" + stable_hash(key)).read();
  }
  if (setup.lasting) {
    digest_ = digest_file(setup, *manifest_).read();
  }
}

std::string Lease::place() const {
  return manifest_ ? "kubernetes image " + manifest_->image
                   : "kubernetes pod " + cluster_.namespace_name() + '/' + target().pod;
}

ExecTarget Lease::target() const {
  const std::lock_guard lock{mutex_};
  return target_;
}

void Lease::set_pod(const std::string& name) {
  const std::lock_guard lock{mutex_};
  target_.pod = name;
  loss_.reset();
}

ExecTarget Lease::acquire(const Call& call, bool replaces_lost) {
  const std::lock_guard change{change_mutex_};
  const Fd other_hosts = remembered_ ? remembered_->lock(call.cancel_fd) : Fd{};
  if (const std::string name = remembered_ ? remembered_->read() : target().pod;
      name != target().pod || is_attached()) {
    set_pod(name);
  }
  if (!target().pod.empty()) {
    const std::optional<std::string> loss = find_loss(call.cancel_fd);
    if (!loss) {
      await_running(cluster_, target(), settings_, call);
      return target();
    }
    if (is_attached() || !replaces_lost) {
      throw Error{Code::unavailable, *loss};
    }
    setup_.log(LogLevel::warning, *loss);
    discard(call.cancel_fd);
  }
  create(call);
  return target();
}

void Lease::create(const Call& call) {
  if (manifest_.value().image.empty()) {
    throw Error{Code::invalid_argument,
                "this pipeline has no image of its own; create an environment, and name one"};
  }
  json::value pod = manifest_.value().pod;
  for (json::value& container : pod.at("spec").at("containers").as_array()) {
    if (string_at(container, {"name"}) == manifest_.value().container) {
      container.as_object()["image"] = pinned_image();
    }
  }
  const std::string name = "envhost-" + random_id(16);
  pod.at("metadata").as_object()["name"] = name;
  label_as_ours(pod, setup_, outlives_host());
  if (remembered_) {
    remembered_->write(name);
  }
  set_pod(name);
  try {
    post(cluster_, pod.as_object(), call.cancel_fd);
  } catch (const Error& error) {
    // A try whose answer was lost may have made the pod that fills the quota. A server that has
    // refused otherwise, or does not answer, need not be asked to delete it.
    error.code() == Code::cancelled || error.code() == Code::busy ? discard(-1) : forget();
    throw;
  }
  try {
    remove_orphans(cluster_, setup_, call.cancel_fd);  // overlaps with the pod's start
    await_running(cluster_, target(), settings_, call);
  } catch (const Error&) {
    discard(-1);
    throw;
  }
}

std::optional<std::string> Lease::find_loss(int cancel_fd) {
  const std::string name = target().pod;
  if (const std::lock_guard lock{mutex_}; loss_ || name.empty()) {
    return loss_.value_or("the pod was deleted");
  }
  std::optional<std::string> end;
  try {
    const json::value pod = cluster_.request("GET", "pods/" + http_client::url_escaped(name),
                                             nullptr, cancel_fd, /*retry_ms=*/2000);
    choose_container(pod);
    end = termination_reason(pod, target().container);
  } catch (const ApiError& error) {
    if (error.reason() != "NotFound") {
      throw;
    }
    end = is_attached() ? "is not in the namespace " + in_quotes(cluster_.namespace_name()) +
                              "; check [kubernetes] pod and namespace"
                        : "was deleted";
  }
  if (!end) {
    return {};
  }
  if (end->ends_with('.')) {
    end->pop_back();  // the kubelet's message ends in a full stop
  }
  std::string loss =
      "the pod " + name + ' ' + *end +
      (is_attached() ? ""
                     : ". Its files and processes are gone; a new pod gets the last checkpoint's "
                       "files if the pipeline takes checkpoints");
  if (const std::lock_guard lock{mutex_}; target_.pod == name) {
    loss_ = loss;
  }
  return loss;
}

// Unless a container is named, picks the annotated default or else the first, as kubectl does.
void Lease::choose_container(const json::value& pod) {
  std::string names;
  const std::lock_guard lock{mutex_};
  if (target_.container.empty()) {
    target_.container =
        string_at(pod, {"metadata", "annotations", "kubectl.kubernetes.io/default-container"});
  }
  for (const json::value& container : items_at(pod, {"spec", "containers"})) {
    const std::string name = string_at(container, {"name"});
    if (target_.container.empty() || target_.container == name) {
      target_.container = name;
      return;
    }
    names += ' ' + in_quotes(name);
  }
  throw Error{Code::not_found, "the pod " + target_.pod + " has no container " +
                                   in_quotes(target_.container) + "; it has" + names};
}

std::string Lease::pin_image(int cancel_fd) {
  const std::string& name = manifest_.value().image;
  std::string id;
  const json::value pod =
      cluster_.request("GET", "pods/" + http_client::url_escaped(target().pod), nullptr, cancel_fd);
  for (const json::value& status : items_at(pod, {"status", "containerStatuses"})) {
    if (string_at(status, {"name"}) == target().container) {
      id = string_at(status, {"imageID"});
    }
  }
  // An image that was loaded into the node has no digest under its own name.
  const std::string repository = name.substr(0, name.find_first_of(":@", name.rfind('/') + 1));
  if (const std::size_t at = id.find(repository + "@sha256:"); at != std::string::npos) {
    const std::lock_guard lock{mutex_};
    if (std::exchange(digest_, id.substr(at)) != id.substr(at) && setup_.lasting) {
      digest_file(setup_, manifest_.value()).write(digest_);
    }
  }
  return id.empty() ? name : id.substr(id.rfind('@') + 1);
}

std::string Lease::pinned_image() const {
  const std::lock_guard lock{mutex_};
  return digest_.empty() ? manifest_.value().image : digest_;
}

void Lease::accept_loss() {
  const auto is_lost = [this] {
    const std::lock_guard lock{mutex_};
    return loss_.has_value();
  };
  if (!is_attached() && is_lost()) {
    const std::lock_guard change{change_mutex_};
    const Fd other_hosts = remembered_ ? remembered_->lock(-1) : Fd{};
    if (is_lost()) {
      discard(-1);
    }
  }
}

void Lease::release(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  if (!is_attached() && !target().pod.empty()) {
    const Fd other_hosts = remembered_ ? remembered_->lock(cancel_fd) : Fd{};
    delete_pod(cluster_, target().pod, cancel_fd);
    forget();
  }
}

// A pod that cannot be deleted now ends by itself, and a later sweep removes it.
void Lease::discard(int cancel_fd) {
  try {
    if (const std::string name = target().pod; !name.empty()) {
      delete_pod(cluster_, name, cancel_fd);
    }
  } catch (const Error& error) {
    setup_.log(LogLevel::warning, std::string{"cannot delete a pod: "} + error.what());
  }
  forget();
}

void Lease::forget() {
  // Another envhost may have recorded a new pod already.
  if (remembered_ && remembered_->read() == target().pod) {
    remembered_->write("");
  }
  set_pod("");
}

}  // namespace envhost::kubernetes
