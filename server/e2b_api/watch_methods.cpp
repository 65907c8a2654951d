// The watches of filesystem.Filesystem: as a stream, or asked about now and then.
#include <envhost/operations/watches.hpp>

#include "server/e2b_api/daemon.hpp"

namespace envhost::host::e2b {
namespace {

// More than an environment keeps alive.
constexpr std::size_t most_remembered_watches = 1024;

Watch begin_watch(Visit& visit, const json::object& request) {
  StartWatch start{{path_in(visit, request)}};
  Watch watch{.folder = start.path};
  FieldReader{request}.optional("recursive", start.recursive);
  FieldReader{request}.optional("includeEntry", watch.includes_entries);
  watch.id = visit.call(start, {.outlasts_client = true}).watch_id;
  return watch;
}

json::array take_events(Visit& visit, const Watch& watch, std::int64_t wait_ms) {
  constexpr std::array types{"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                             "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"};
  const WatchEvents::Result taken = visit.call(WatchEvents{{watch.id}, wait_ms});
  if (taken.overflowed) {
    throw Error{Code::too_large, "changes came faster than they were read, and some were lost"};
  }
  json::array events;
  for (const WatchEvent& change : taken.events) {
    json::object event{{"name", change.name},
                       {"type", types.at(static_cast<std::size_t>(change.change))}};
    try {
      if (watch.includes_entries && change.change != WatchChange::remove &&
          change.change != WatchChange::rename) {
        json::object entry = entry_at(visit, watch.folder + '/' + change.name);
        event["entry"] = std::move(entry);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is gone again
    }
    events.push_back(std::move(event));
  }
  return events;
}

}  // namespace

void watch_dir(Visit& visit, const json::object& request) {
  Exchange& exchange = visit.exchange();
  const std::optional<std::int64_t> timeout_ms = timeout_ms_of(exchange.head());
  const Deadline deadline = timeout_ms ? after_ms(*timeout_ms) : Deadline{};
  exchange.mark_endless();
  const Watch watch = begin_watch(visit, request);
  try {
    plan_answers(exchange, R"({"keepalive":{}})");
    exchange.responder().write(framed(R"({"start":{}})"));
    for (;;) {
      for (const json::value& event : take_events(visit, watch, wait_ms_until(deadline))) {
        exchange.responder().write(framed(R"({"filesystem":)" + to_text(event) + '}'));
      }
    }
  } catch (...) {
    try {
      visit.call(StopWatch{{watch.id}}, {.outlasts_client = true});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first failure says more
    }
    throw;
  }
}

json::object create_watcher(Visit& visit, const json::object& request) {
  const Watch watch = begin_watch(visit, request);
  const std::scoped_lock lock{visit.sandbox().tables};
  auto& watches = visit.sandbox().watches;
  if (watches.size() >= most_remembered_watches) {
    watches.erase(watches.begin());
  }
  watches[watch.id] = watch;
  return {{"watcherId", watch.id}};
}

json::object get_watcher_events(Visit& visit, const json::object& request) {
  Watch watch{.id = std::string{text_at(request, "watcherId")}};
  if (const std::scoped_lock lock{visit.sandbox().tables};
      visit.sandbox().watches.contains(watch.id)) {
    watch = visit.sandbox().watches[watch.id];
  }
  return {{"events", take_events(visit, watch, 0)}};
}

json::object remove_watcher(Visit& visit, const json::object& request) {
  const std::string id{text_at(request, "watcherId")};
  visit.call(StopWatch{{id}});
  const std::scoped_lock lock{visit.sandbox().tables};
  visit.sandbox().watches.erase(id);
  return {};
}

}  // namespace envhost::host::e2b
