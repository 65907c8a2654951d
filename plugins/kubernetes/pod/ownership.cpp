#include "pod/ownership.hpp"

#include "http/client.hpp"
#include "link/host_identity.hpp"
#include "text/json_path.hpp"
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
// Its host may yet want to read why it ended.
constexpr std::time_t seconds_to_read_an_end = 60;
// A sweep holds up a start, so it leaves the rest to the next.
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

}  // namespace

void label_as_ours(json::value& pod, const Setup& setup, bool outlives_host) {
  json::object& labels = pod.at("metadata").at("labels").as_object();
  labels[manager_label] = "envhost";
  labels[environment_label] = setup.environment_id;
  if (!outlives_host) {
    labels[boot_label] = link::this_boot();
    pod.at("metadata").at("annotations").as_object()[owner_annotation] = link::this_owner();
  }
}

void delete_pod(Cluster& cluster, const std::string& name, int cancel_fd) {
  try {
    cluster.request("DELETE", "pods/" + http_client::url_escaped(name), nullptr, cancel_fd,
                    delete_retry_ms);
  } catch (const Refusal& refusal) {
    if (refusal.reason() != "NotFound") {
      throw;
    }
  }
}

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

}  // namespace envhost::kubernetes
