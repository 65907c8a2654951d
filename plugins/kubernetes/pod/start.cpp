#include "pod/start.hpp"

#include "http/client.hpp"
#include "pod/state.hpp"

namespace envhost::kubernetes {
namespace {

using std::chrono::milliseconds;

// Events are read only of a pod that is slow, and less often the longer it is.
constexpr std::int64_t first_look_ms = 4000;
constexpr std::int64_t longest_look_ms = 30'000;
// A failure to mount its volumes is common, and passes. So do many to make its network, while a
// cloud finds it an address.
constexpr std::int64_t most_failures = 3;
constexpr milliseconds network_patience{60'000};

class Start {
 public:
  Start(Cluster& cluster, const ExecTarget& target, const Settings& settings, const Call& call)
      : cluster_{cluster}, target_{target}, settings_{settings}, call_{call} {}

  void await() {
    const Clock::time_point end = begun_ + milliseconds{settings_.start_timeout.ms};
    for (std::int64_t look_ms = first_look_ms;;
         look_ms = std::min(look_ms + 2000, longest_look_ms)) {
      const Deadline next_look = std::min(Deadline{end}, after_ms(look_ms));
      if (watch(next_look)) {
        return;
      }
      // A server that ends watches at once must not be asked without pause.
      wait_for(call_.cancel_fd, POLLIN, std::min(next_look, after_ms(500)));
      // A watch that begins after a deletion tells nothing.
      const json::value pod = cluster_.request("GET", "pods/" + name_, nullptr, call_.cancel_fd);
      if (judge(pod)) {
        return;
      }
      read_events(string_at(pod, {"metadata", "uid"}));
      if (Clock::now() >= end) {
        throw failure("it did not run within " +
                      std::to_string(settings_.start_timeout.whole_seconds()) + " s (" + doing_ +
                      "); raise [kubernetes] start_timeout");
      }
    }
  }

 private:
  [[nodiscard]] Error failure(const std::string& why, Code code = Code::unavailable) const {
    return {code, "the pod " + target_.pod + " cannot start: " + why};
  }

  // With no version, the server first waits for its cache to catch up with etcd, for up to 3 s.
  bool watch(Deadline deadline) {
    std::exception_ptr verdict;
    const auto take = [&](std::string_view type, const json::object& pod) {
      try {
        return type == "DELETED" ? throw failure("it was deleted") : judge(pod);
      } catch (const Error&) {
        verdict = std::current_exception();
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
    if (verdict) {
      std::rethrow_exception(verdict);
    }
    return has_ended;
  }

  // True once it runs.
  bool judge(const json::value& pod) {
    if (const std::optional<std::string> end = end_of(pod, target_.container)) {
      throw failure("it " + *end);
    }
    if (is_running(pod, target_.container)) {
      return true;
    }
    is_throttled_ = is_pull_throttled(pod, is_throttled_);
    if (const std::optional<Error> obstacle = obstacle_of(pod);
        obstacle && !(is_throttled_ && obstacle->code() == Code::not_found)) {
      throw failure(obstacle->what(), obstacle->code());
    }
    if (const std::optional<std::string> why = unschedulable(pod)) {
      if (Clock::now() >= begun_ + milliseconds{settings_.schedule_timeout.ms}) {
        throw failure("it is unschedulable (" + *why +
                      "); ask for less, or set [kubernetes] schedule_timeout to wait for a node");
      }
      tell("waiting for a node: " + *why);
    }
    return false;
  }

  // A failure to set up its sandbox or volumes shows nowhere else. Events outlast their object,
  // and a name may have been an earlier pod's, or be a service's too.
  void read_events(const std::string& uid) {
    json::value events;
    try {
      events = cluster_.request(
          "GET",
          "events?limit=100&fieldSelector=involvedObject.uid%3D" + http_client::url_escaped(uid),
          nullptr, call_.cancel_fd);
    } catch (const Refusal&) {
      return;  // a role without events only gets a later answer
    }
    std::int64_t failures = 0;
    for (const json::value& event : items_at(events, {"items"})) {
      const std::string reason = string_at(event, {"reason"});
      const std::string words = reason + ": " + string_at(event, {"message"});
      if (reason == "FailedMount" ||
          (reason == "FailedCreatePodSandBox" && Clock::now() >= begun_ + network_patience)) {
        failures += std::max<std::int64_t>(number_at(event, {"count"}), 1);
      }
      if (failures >= most_failures || contains(words, "no runtime for")) {
        throw failure(words);
      }
      if (&event == &items_at(events, {"items"}).back()) {
        tell(words);
      }
    }
  }

  void tell(const std::string& doing) {
    if (std::exchange(doing_, doing) != doing) {
      call_.report(
          {.message = "starting the pod " + target_.pod + ": " + doing, .current = ++steps_});
    }
  }

  Cluster& cluster_;
  const ExecTarget& target_;
  const Settings& settings_;
  const Call& call_;
  std::string name_ = http_client::url_escaped(target_.pod);
  Clock::time_point begun_ = Clock::now();
  std::string doing_ = "nothing was reported";
  std::int64_t steps_ = 0;
  bool is_throttled_ = false;
};

}  // namespace

void await_running(Cluster& cluster, const ExecTarget& target, const Settings& settings,
                   const Call& call) {
  Start{cluster, target, settings, call}.await();
}

}  // namespace envhost::kubernetes
