// What clients are told of sandboxes and snapshots.
#include <cmath>

#include "server/e2b_api/api.hpp"
#include "text/timestamp.hpp"

namespace envhost::server::e2b {
namespace {

// The SDKs enable features by envd's version. This is the first with all the features served here.
constexpr const char* envd_version = "0.6.4";
constexpr std::int64_t largest_page = 100;

// The keys sort the items by age.
using Items = std::map<std::string, json::object>;

json::object details_of(const Sandbox& sandbox, const ControlContext& control,
                        const ControlRequest& request) {
  Notes notes = sandbox.notes();
  json::object details = connection_info(sandbox, control, request);
  details.insert({{"startedAt", sandbox.served()->summary().created},
                  {"endAt", timestamp({notes.end_ms / 1000, notes.end_ms % 1000 * 1'000'000})},
                  {"state", sandbox.is_paused() ? "paused" : "running"},
                  {"metadata", to_json(notes.metadata)},
                  {"allowInternetAccess", notes.has_internet},
                  {"lifecycle", json::object{{"autoResume", notes.auto_resume},
                                             {"onTimeout", notes.auto_pause ? "pause" : "kill"}}},
                  {"cpuCount", 0},
                  {"memoryMB", 0},
                  {"diskSizeMB", 0},
                  {"pausedRetentionSeconds", nullptr},
                  {"expiresAt", nullptr}});
  return details;
}

// Each name and value has been escaped three times, and the query's own decoding undid one.
bool fits_metadata(const StringMap& metadata, std::string_view filter) {
  const std::string pairs = http::percent_decoded(filter, true);
  return filter.empty() || std::ranges::all_of(http::split(pairs, '&'), [&](std::string_view pair) {
           const std::size_t equals = pair.find('=');
           if (equals == std::string_view::npos) {
             throw Error{Code::invalid_argument, "a metadata filter must be like key=value&k2=v2"};
           }
           const auto found = metadata.find(http::percent_decoded(pair.substr(0, equals), true));
           return found != metadata.end() &&
                  found->second == http::percent_decoded(pair.substr(equals + 1), true);
         });
}

// Converts RFC 3339 with any offset to the form of timestamp(), which sorts as text.
std::string in_utc(const std::string& time) {
  std::tm parts{};
  const char* rest = ::strptime(time.c_str(), "%FT%T", &parts);
  char* zone = nullptr;
  const double fraction = rest != nullptr && *rest == '.' ? std::strtod(rest, &zone) : 0;
  if (rest == nullptr || ::strptime(zone != nullptr ? zone : rest, "%z", &parts) == nullptr) {
    throw Error{Code::invalid_argument, "startedAfter must be like 2030-01-31T08:15:00Z"};
  }
  const std::time_t offset = parts.tm_gmtoff;
  return timestamp({::timegm(&parts) - offset, static_cast<long>(fraction * 1e9)});
}

Response page_of(const Items& items, const http::RequestHead& head) {
  const auto limit =
      head.query.contains("limit") ? http::count_in(head.parameter("limit")) : largest_page;
  if (!limit || *limit < 1 || *limit > largest_page) {
    throw Error{Code::invalid_argument, "limit must be from 1 to 100"};
  }
  const std::string after{head.parameter("nextToken")};
  json::array page;
  http::Headers headers;
  const auto fill = [&](auto item, const auto& end) {
    for (; item != end && std::ssize(page) < *limit; ++item) {
      page.push_back(item->second);
    }
    if (item != end) {
      headers.emplace_back("X-Next-Token", std::prev(item)->first);
    }
  };
  if (head.parameter("order") == "asc") {
    fill(items.upper_bound(after), items.end());
  } else {
    fill(std::reverse_iterator{after.empty() ? items.end() : items.lower_bound(after)},
         items.rend());
  }
  Response response = http::json_response(200, page);
  response.headers = std::move(headers);
  return response;
}

}  // namespace

json::object connection_info(const Sandbox& sandbox, const ControlContext& control,
                             const ControlRequest& request) {
  const Notes notes = sandbox.notes();
  return {{"templateID", notes.template_id},
          {"alias", notes.template_id},
          {"sandboxID", sandbox.id()},
          {"clientID", "envhost"},
          {"envdVersion", envd_version},
          {"envdAccessToken", notes.access_token},
          {"trafficAccessToken", control.ports.token_for(sandbox.id())},
          {"domain", control.ports.domain_for(request.head())}};
}

json::object view_of(const Snapshot& snapshot) {
  json::array names;
  if (snapshot.name) {
    names.emplace_back(*snapshot.name);
  }
  return {{"snapshotID", snapshot.id}, {"names", names}};
}

Response get_sandbox(const ControlContext& control, const ControlRequest& request) {
  return http::json_response(200,
                             details_of(*control.sandboxes.at(request.id()), control, request));
}

// No history is kept, so the list has one sample. A share of the processor takes two readings.
Response get_metrics(const ControlContext& control, const ControlRequest& request) {
  constexpr std::int64_t sample_ms = 200;
  const SandboxRef sandbox = control.sandboxes.at(request.id());
  const timespec now = wall_time();
  const auto bound = [&](const char* name) {
    return http::count_in(request.head().parameter(name)).value_or(now.tv_sec);
  };
  // The SDKs round down to seconds, so an end of "now" may be in the second before.
  if (sandbox->is_paused() || bound("start") > now.tv_sec || bound("end") < now.tv_sec - 1) {
    return http::json_response(200, json::array{});
  }
  const ServedEnvironment::Use use{sandbox->served(), [&] { request.exchange.cancel(); }};
  if (use->find(EnvironmentUsage::about.name) == nullptr) {
    throw http::HttpError{501, Code::unsupported, "only a container or a pod has metrics"};
  }
  const auto read = [&] {
    return from_object<EnvironmentUsage::Result>(
        use->call({.operation = EnvironmentUsage::about.name, .cancel_fd = request.cancel_fd()})
            .object());
  };
  const std::int64_t earlier_ms = read().cpu_ms;
  wait_for(request.cancel_fd(), POLLIN, after_ms(sample_ms));
  const EnvironmentUsage::Result usage = read();
  const double cpus = usage.cpus.value_or(std::thread::hardware_concurrency());
  const json::object sample{
      {"timestamp", timestamp(now)},
      {"timestampUnix", now.tv_sec},
      {"cpuCount", static_cast<std::int64_t>(std::ceil(cpus))},
      {"cpuUsedPct",
       std::min(100.0, 100 * static_cast<double>(usage.cpu_ms - earlier_ms) / sample_ms / cpus)},
      {"memUsed", usage.memory_bytes - usage.cache_bytes},
      {"memTotal",
       usage.memory_limit_bytes.value_or(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))},
      {"memCache", usage.cache_bytes},
      {"diskUsed", usage.disk_used_bytes},
      {"diskTotal", usage.disk_bytes}};
  return http::json_response(200, json::array(1, sample));
}

Response list_sandboxes(const ControlContext& control, const ControlRequest& request) {
  const http::RequestHead& head = request.head();
  const std::string_view states = request.is_v2() ? head.parameter("state") : "running";
  const std::string_view template_id = head.parameter("template");
  const std::string started_after{head.parameter("startedAfter")};
  const std::string earliest = started_after.empty() ? "" : in_utc(started_after);
  Items items;
  for (const SandboxRef& sandbox : control.sandboxes.all()) {
    if (!request.exchange.access().reaches(*sandbox->served())) {
      continue;
    }
    const Notes notes = sandbox->notes();
    json::object details = details_of(*sandbox, control, request);
    details.erase("envdAccessToken");
    details.erase("trafficAccessToken");
    const std::string started{text_at(details, "startedAt")};
    if ((states.empty() || states.find(text_at(details, "state")) != std::string_view::npos) &&
        (template_id.empty() || template_id == notes.template_id) && started >= earliest &&
        fits_metadata(notes.metadata, head.parameter("metadata"))) {
      items.emplace(started + sandbox->id(), std::move(details));
    }
  }
  if (request.is_v2()) {
    return page_of(items, head);
  }
  json::array all;
  std::for_each(items.rbegin(), items.rend(),
                [&](const auto& item) { all.push_back(item.second); });
  return http::json_response(200, all);
}

Response list_snapshots(const ControlContext& control, const ControlRequest& request) {
  const std::string_view sandbox = request.head().parameter("sandboxID");
  const std::string_view name = request.head().parameter("name");
  const SnapshotRef named = name.empty() ? nullptr : control.snapshots.find(name, request.tenant());
  Items items;
  for (const Snapshot& snapshot : control.snapshots.all()) {
    if (request.exchange.access().reaches("", snapshot.tenant) &&
        (sandbox.empty() || sandbox == snapshot.sandbox) &&
        (name.empty() || (named && named->id == snapshot.id))) {
      items.emplace(snapshot.created + snapshot.id, view_of(snapshot));
    }
  }
  return page_of(items, request.head());
}

}  // namespace envhost::server::e2b
