#include "pod/lease.hpp"

#include <envhost/stable_hash.hpp>

#include "http/retry.hpp"
#include "pod/ownership.hpp"
#include "pod/start.hpp"
#include "pod/state.hpp"
#include "text/random_id.hpp"

namespace envhost::kubernetes {
namespace {

// The name is new, so a pod that has it comes from an earlier try of this same request.
void post(Cluster& cluster, const json::object& pod, int cancel_fd) {
  for (Backoff backoff{30'000};;) {
    try {
      // Otherwise a misspelt key in a template is dropped without a word.
      cluster.request("POST", "pods?fieldValidation=Strict", &pod, cancel_fd);
      return;
    } catch (const Refusal& refusal) {
      if (refusal.reason() == "AlreadyExists") {
        return;
      }
      // Pods that are made at once compete to update their quota.
      if (refusal.reason() != "Conflict" || !backoff.wait(cancel_fd)) {
        const bool is_full = contains(refusal.what(), "exceeded quota");
        throw Refusal{is_full ? Code::busy : refusal.code(),
                      std::string{"cannot create a pod: "} + refusal.what(), refusal.http_status(),
                      refusal.reason()};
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
}

std::string Lease::place() const {
  return manifest_ ? "kubernetes image " + manifest_->image
                   : "kubernetes pod " + cluster_.namespace_name() + '/' + target().pod;
}

ExecTarget Lease::target() const {
  const std::lock_guard lock{mutex_};
  return target_;
}

void Lease::hold(const std::string& name) {
  const std::lock_guard lock{mutex_};
  target_.pod = name;
  loss_.reset();
}

ExecTarget Lease::acquire(const Call& call, bool replaces_lost) {
  const std::lock_guard change{change_mutex_};
  const Fd other_hosts = remembered_ ? remembered_->lock(call.cancel_fd) : Fd{};
  if (const std::string name = remembered_ ? remembered_->read() : target().pod;
      name != target().pod || is_attached()) {
    hold(name);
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
  json::value pod = manifest_.value().pod;
  const std::string name = "envhost-" + random_id(16);
  pod.at("metadata").as_object()["name"] = name;
  label_as_ours(pod, setup_, outlives_host());
  if (remembered_) {
    remembered_->write(name);
  }
  hold(name);
  try {
    post(cluster_, pod.as_object(), call.cancel_fd);
  } catch (const Error& error) {
    // A try whose answer was lost may have made the pod that fills the quota. A server that has
    // refused otherwise, or does not answer, need not be asked to delete it.
    error.code() == Code::cancelled || error.code() == Code::busy ? discard(-1) : forget();
    throw;
  }
  try {
    remove_orphans(cluster_, setup_, call.cancel_fd);  // while the node is at work anyway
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
    end = end_of(pod, target().container);
  } catch (const Refusal& refusal) {
    if (refusal.reason() != "NotFound") {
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
    end->pop_back();  // the kubelet's own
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

// As kubectl does.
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

// What cannot be deleted now ends by itself, and a later sweep removes it.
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
  // Another envhost may have replaced it already.
  if (remembered_ && remembered_->read() == target().pod) {
    remembered_->write("");
  }
  hold("");
}

}  // namespace envhost::kubernetes
