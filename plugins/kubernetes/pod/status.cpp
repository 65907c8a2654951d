#include "pod/status.hpp"

#include "http/client.hpp"
#include "link/run_program.hpp"
#include "text/json_path.hpp"

namespace envhost::kubernetes {
namespace {

// Returns the item whose `key` equals `text`, or null.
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

std::string reason_and_message(const json::value& part) {
  const std::string message = link::last_lines(string_at(part, {"message"}));
  return string_at(part, {"reason"}) + (message.empty() ? "" : ": " + message);
}

std::string explain_exit(const json::value& terminated) {
  const std::string reason = string_at(terminated, {"reason"});
  if (reason == "OOMKilled") {
    return "ran out of memory and was killed (OOMKilled); raise [kubernetes] memory";
  }
  if (contains(string_at(terminated, {"message"}), "\"/bin/sh\"")) {
    return "has an image with no /bin/sh; set [kubernetes] guest_image (" +
           reason_and_message(terminated) + ')';
  }
  return "ended with exit code " + std::to_string(number_at(terminated, {"exitCode"})) + " (" +
         reason_and_message(terminated) + ')';
}

bool is_running(const json::value& pod, const std::string& container) {
  return state_of(pod, container).is_object() &&
         state_of(pod, container).get_object().contains("running");
}

// Returns an error that keeps the pod from starting and will not pass by itself.
std::optional<Error> fatal_start_error(const json::value& pod) {
  for (const std::string_view key : {"initContainerStatuses", "containerStatuses"}) {
    for (const json::value& container : items_at(pod, {"status", key})) {
      const json::value& waiting = value_at(container, {"state", "waiting"});
      const std::string reason = string_at(waiting, {"reason"});
      if (contains(reason, "Image") || reason == "RegistryUnavailable") {
        return Error{Code::not_found, "cannot pull the image " +
                                          in_quotes(string_at(container, {"image"})) + " (" +
                                          reason_and_message(waiting) +
                                          "); check its name, and the pod's imagePullSecrets"};
      }
      if (reason.ends_with("Error") || reason == "CrashLoopBackOff") {
        return Error{Code::unavailable, "its container " +
                                            in_quotes(string_at(container, {"name"})) +
                                            " is stuck (" + reason_and_message(waiting) + ')'};
      }
    }
  }
  return {};
}

// Whether the node's own rate limit holds up an image pull, as happens when many pods start at
// once. The back-off that follows may not name its cause, and then the answer is `was_throttled`.
bool is_pull_throttled(const json::value& pod, bool was_throttled) {
  bool has_other_cause = false;
  for (const std::string_view key : {"initContainerStatuses", "containerStatuses"}) {
    for (const json::value& container : items_at(pod, {"status", key})) {
      // No field has the cause. A newer kubelet's back-off quotes the last failure.
      const std::string words = reason_and_message(value_at(container, {"state", "waiting"}));
      if (contains(words, "pull QPS exceeded")) {
        return true;
      }
      has_other_cause = has_other_cause || contains(words, "ErrImagePull");
    }
  }
  return was_throttled && !has_other_cause;
}

// Returns the scheduler's message if it has found no node.
std::optional<std::string> unschedulable(const json::value& pod) {
  const json::value& scheduled = condition(pod, "PodScheduled");
  return string_at(scheduled, {"reason"}) == "Unschedulable"
             ? std::optional{string_at(scheduled, {"message"})}
             : std::nullopt;
}

using std::chrono::milliseconds;

// Events are read only for a pod that is slow to start, at growing intervals.
constexpr std::int64_t first_poll_ms = 4000;
constexpr std::int64_t max_poll_ms = 30'000;
// A few volume mount failures are common and transient. Network setup may also fail many times
// while a cloud finds the pod an address, so those failures count only after a grace period.
constexpr std::int64_t max_failures = 3;
constexpr milliseconds network_grace{60'000};

class StartWaiter {
 public:
  StartWaiter(Cluster& cluster, const ExecTarget& target, const Settings& settings,
              const Call& call)
      : cluster_{cluster}, target_{target}, settings_{settings}, call_{call} {}

  void await() {
    const Clock::time_point end = begun_ + milliseconds{settings_.start_timeout.ms};
    for (std::int64_t poll_ms = first_poll_ms;; poll_ms = std::min(poll_ms + 2000, max_poll_ms)) {
      const Deadline next_poll = std::min(Deadline{end}, after_ms(poll_ms));
      if (watch(next_poll)) {
        return;
      }
      // A server that ends watches at once must not be asked without pause.
      wait_for(call_.cancel_fd, POLLIN, std::min(next_poll, after_ms(500)));
      // A watch that begins after a deletion tells nothing.
      const json::value pod = cluster_.request("GET", "pods/" + name_, nullptr, call_.cancel_fd);
      if (check_status(pod)) {
        return;
      }
      read_events(string_at(pod, {"metadata", "uid"}));
      if (Clock::now() >= end) {
        throw failure("it did not run within " +
                      std::to_string(settings_.start_timeout.whole_seconds()) + " s (" + activity_ +
                      "); raise [kubernetes] start_timeout");
      }
    }
  }

 private:
  [[nodiscard]] Error failure(const std::string& why, Code code = Code::unavailable) const {
    return {code, "the pod " + target_.pod + " cannot start: " + why};
  }

  // Without resourceVersion=0, the server first waits up to 3 s for its cache to catch up with
  // etcd.
  bool watch(Deadline deadline) {
    std::exception_ptr start_error;
    const auto take = [&](std::string_view type, const json::object& pod) {
      try {
        return type == "DELETED" ? throw failure("it was deleted") : check_status(pod);
      } catch (const Error&) {
        start_error = std::current_exception();
        return true;
      }
    };
    bool has_ended = false;
    try {
      has_ended = cluster_.watch("pods?resourceVersion=0&fieldSelector=metadata.name%3D" + name_,
                                 take, deadline, call_.cancel_fd);
    } catch (const Error& error) {
      // The request that follows waits for a busy or restarting server.
      if (error.code() != Code::unavailable && error.code() != Code::busy) {
        throw;
      }
    }
    if (start_error) {
      std::rethrow_exception(start_error);
    }
    return has_ended;
  }

  // Returns true once the container runs, and throws if it never will.
  bool check_status(const json::value& pod) {
    if (const std::optional<std::string> end = termination_reason(pod, target_.container)) {
      throw failure("it " + *end);
    }
    if (is_running(pod, target_.container)) {
      return true;
    }
    is_throttled_ = is_pull_throttled(pod, is_throttled_);
    if (const std::optional<Error> fatal = fatal_start_error(pod);
        fatal && !(is_throttled_ && fatal->code() == Code::not_found)) {
      throw failure(fatal->what(), fatal->code());
    }
    if (const std::optional<std::string> why = unschedulable(pod)) {
      if (Clock::now() >= begun_ + milliseconds{settings_.schedule_timeout.ms}) {
        throw failure("it is unschedulable (" + *why +
                      "); ask for less, or set [kubernetes] schedule_timeout to wait for a node");
      }
      report_progress("waiting for a node: " + *why);
    }
    return false;
  }

  // A failure to set up the pod's sandbox or volumes shows only in events. They are selected by
  // uid, since an earlier pod or a service may have had the same name.
  void read_events(const std::string& uid) {
    json::value events;
    try {
      events = cluster_.request(
          "GET",
          "events?limit=100&fieldSelector=involvedObject.uid%3D" + http_client::url_escaped(uid),
          nullptr, call_.cancel_fd);
    } catch (const ApiError&) {
      return;  // a role that cannot read events just learns of the failure later
    }
    std::int64_t failures = 0;
    for (const json::value& event : items_at(events, {"items"})) {
      const std::string reason = string_at(event, {"reason"});
      const std::string words = reason + ": " + string_at(event, {"message"});
      if (reason == "FailedMount" ||
          (reason == "FailedCreatePodSandBox" && Clock::now() >= begun_ + network_grace)) {
        failures += std::max<std::int64_t>(number_at(event, {"count"}), 1);
      }
      if (failures >= max_failures || contains(words, "no runtime for")) {
        throw failure(words);
      }
      if (&event == &items_at(events, {"items"}).back()) {
        report_progress(words);
      }
    }
  }

  void report_progress(const std::string& activity) {
    if (std::exchange(activity_, activity) != activity) {
      call_.report(
          {.message = "starting the pod " + target_.pod + ": " + activity, .current = ++steps_});
    }
  }

  Cluster& cluster_;
  const ExecTarget& target_;
  const Settings& settings_;
  const Call& call_;
  std::string name_ = http_client::url_escaped(target_.pod);
  Clock::time_point begun_ = Clock::now();
  std::string activity_ = "nothing was reported";
  std::int64_t steps_ = 0;
  bool is_throttled_ = false;
};

}  // namespace

void await_running(Cluster& cluster, const ExecTarget& target, const Settings& settings,
                   const Call& call) {
  StartWaiter{cluster, target, settings, call}.await();
}

std::optional<std::string> termination_reason(const json::value& pod,
                                              const std::string& container) {
  const json::value& status = value_at(pod, {"status"});
  if (string_at(status, {"reason"}) == "DeadlineExceeded") {
    return "reached its deadline; raise [kubernetes] deadline";
  }
  if (string_at(status, {"reason"}) == "Evicted") {
    return "was evicted: " + link::last_lines(string_at(status, {"message"}));
  }
  if (const json::value& disruption = condition(pod, "DisruptionTarget");
      string_at(disruption, {"status"}) == "True") {
    return "was evicted (" + reason_and_message(disruption) + ')';
  }
  if (!value_at(pod, {"metadata", "deletionTimestamp"}).is_null()) {
    return "was deleted";
  }
  if (const json::value& outcome = value_at(state_of(pod, container), {"terminated"});
      !outcome.is_null() && string_at(pod, {"spec", "restartPolicy"}) == "Never") {
    return explain_exit(outcome);
  }
  const std::string phase = string_at(status, {"phase"});
  if (phase != "Failed" && phase != "Succeeded") {
    return {};
  }
  for (const json::value& init : items_at(status, {"initContainerStatuses"})) {
    if (const json::value& outcome = value_at(init, {"state", "terminated"});
        number_at(outcome, {"exitCode"}) != 0) {
      return "has an init container, " + in_quotes(string_at(init, {"name"})) + ", that " +
             explain_exit(outcome);
    }
  }
  return "has ended (" + phase + ' ' + reason_and_message(status) + ')';
}

}  // namespace envhost::kubernetes
