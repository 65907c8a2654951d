#include "pod/state.hpp"

#include "link/run_program.hpp"

namespace envhost::kubernetes {
namespace {

// Null if there is none.
const json::value& item_with(const json::array& items, std::string_view key,
                             std::string_view text) {
  static const json::value missing;
  const auto* found =
      std::ranges::find(items, text, [&](const json::value& one) { return string_at(one, {key}); });
  return found != items.end() ? *found : missing;
}

const json::value& state_of(const json::value& pod, const std::string& container) {
  return value_at(item_with(items_at(pod, {"status", "containerStatuses"}), "name", container),
                  {"state"});
}

const json::value& condition(const json::value& pod, std::string_view type) {
  return item_with(items_at(pod, {"status", "conditions"}), "type", type);
}

std::string words_of(const json::value& part) {
  const std::string message = link::last_lines(string_at(part, {"message"}));
  return string_at(part, {"reason"}) + (message.empty() ? "" : ": " + message);
}

std::string explain_exit(const json::value& ending) {
  const std::string reason = string_at(ending, {"reason"});
  if (reason == "OOMKilled") {
    return "ran out of memory and was killed (OOMKilled); raise [kubernetes] memory";
  }
  if (contains(string_at(ending, {"message"}), "\"/bin/sh\"")) {
    return "has an image with no /bin/sh; set [kubernetes] guest_image (" + words_of(ending) + ')';
  }
  return "ended with exit code " + std::to_string(number_at(ending, {"exitCode"})) + " (" +
         words_of(ending) + ')';
}

}  // namespace

bool is_running(const json::value& pod, const std::string& container) {
  return state_of(pod, container).is_object() &&
         state_of(pod, container).get_object().contains("running");
}

std::optional<std::string> end_of(const json::value& pod, const std::string& container) {
  const json::value& status = value_at(pod, {"status"});
  if (string_at(status, {"reason"}) == "DeadlineExceeded") {
    return "reached its deadline; raise [kubernetes] deadline";
  }
  if (string_at(status, {"reason"}) == "Evicted") {
    return "was evicted: " + link::last_lines(string_at(status, {"message"}));
  }
  if (const json::value& disruption = condition(pod, "DisruptionTarget");
      string_at(disruption, {"status"}) == "True") {
    return "was evicted (" + words_of(disruption) + ')';
  }
  if (!value_at(pod, {"metadata", "deletionTimestamp"}).is_null()) {
    return "was deleted";
  }
  if (const json::value& ending = value_at(state_of(pod, container), {"terminated"});
      !ending.is_null() && string_at(pod, {"spec", "restartPolicy"}) == "Never") {
    return explain_exit(ending);
  }
  const std::string phase = string_at(status, {"phase"});
  if (phase != "Failed" && phase != "Succeeded") {
    return {};
  }
  for (const json::value& init : items_at(status, {"initContainerStatuses"})) {
    if (const json::value& ending = value_at(init, {"state", "terminated"});
        number_at(ending, {"exitCode"}) != 0) {
      return "has an init container, " + in_quotes(string_at(init, {"name"})) + ", that " +
             explain_exit(ending);
    }
  }
  return "has ended (" + phase + ' ' + words_of(status) + ')';
}

std::optional<Error> obstacle_of(const json::value& pod) {
  for (const std::string_view key : {"initContainerStatuses", "containerStatuses"}) {
    for (const json::value& container : items_at(pod, {"status", key})) {
      const json::value& waiting = value_at(container, {"state", "waiting"});
      const std::string reason = string_at(waiting, {"reason"});
      if (contains(reason, "Image") || reason == "RegistryUnavailable") {
        return Error{Code::not_found,
                     "cannot pull the image " + in_quotes(string_at(container, {"image"})) + " (" +
                         words_of(waiting) + "); check its name, and the pod's imagePullSecrets"};
      }
      if (reason.ends_with("Error") || reason == "CrashLoopBackOff") {
        return Error{Code::unavailable, "its container " +
                                            in_quotes(string_at(container, {"name"})) +
                                            " is stuck (" + words_of(waiting) + ')'};
      }
    }
  }
  return {};
}

bool is_pull_throttled(const json::value& pod, bool was_throttled) {
  bool has_other_cause = false;
  for (const std::string_view key : {"initContainerStatuses", "containerStatuses"}) {
    for (const json::value& container : items_at(pod, {"status", key})) {
      // No field has the cause. A newer kubelet's back-off quotes the last failure.
      const std::string words = words_of(value_at(container, {"state", "waiting"}));
      if (contains(words, "pull QPS exceeded")) {
        return true;
      }
      has_other_cause = has_other_cause || contains(words, "ErrImagePull");
    }
  }
  return was_throttled && !has_other_cause;
}

std::optional<std::string> unschedulable(const json::value& pod) {
  const json::value& scheduled = condition(pod, "PodScheduled");
  return string_at(scheduled, {"reason"}) == "Unschedulable"
             ? std::optional{string_at(scheduled, {"message"})}
             : std::nullopt;
}

}  // namespace envhost::kubernetes
