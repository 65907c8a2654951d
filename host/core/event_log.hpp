// An environment's recent events, and the operation that reads them.
#pragma once

#include <deque>
#include <envhost/limits.hpp>
#include <envhost/operation.hpp>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace envhost::host {

struct WaitEvents {
  static constexpr About about{
      .name = "wait_events",
      .summary =
          "Read what has happened in the environment, such as a change of its status or the end of "
          "a background process. Pass back nextAfter as after to get only what is new, and set "
          "waitMs to wait for it.",
      .effect = Effect::none};

  std::int64_t after = 0;
  std::int64_t wait_ms = 0;

  void fields(auto& field) {
    field.optional("after", after, "Only events with a higher sequence.");
    field.optional("waitMs", wait_ms, "How long to wait if there is none.",
                   {.max = limits::wait_ms});
  }

  struct Result {
    std::vector<json::object> events;
    std::int64_t next_after = 0;
    std::int64_t dropped = 0;
    bool has_more = false;
    std::optional<bool> restarted{};

    void fields(auto& field) {
      field.required("events", events,
                     "Oldest first. Each has sequence, type, time and its own fields.");
      field.required("nextAfter", next_after, "Where to go on.");
      field.required("dropped", dropped, "Events asked for, but too old to have been kept.");
      field.required("hasMore", has_more, "More events are waiting already.");
      field.optional("restarted", restarted,
                     "after is from before a restart, and the events of that run are gone. They "
                     "count as one in dropped.");
    }
  };
};

// Safe from many threads.
class EventLog {
 public:
  static constexpr std::size_t most_bytes = 4 * limits::mib;

  // The events' numbers follow `start`. If that lies beyond those of all earlier runs, a reader
  // from one of them is told of the gap.
  EventLog(std::function<void(const json::object&)> observer, std::size_t most_events,
           std::int64_t start)
      : observer_{std::move(observer)},
        most_events_{most_events},
        start_{start},
        last_sequence_{start} {}

  void add(std::string_view type, const json::object& fields);
  WaitEvents::Result wait(const WaitEvents& request, const Context& context, int cancel_fd);

 private:
  [[nodiscard]] WaitEvents::Result page(std::int64_t after, std::int64_t budget) const;

  std::function<void(const json::object&)> observer_;
  std::size_t most_events_;
  std::int64_t start_;
  std::mutex mutex_;
  std::deque<std::string> events_;  // as JSON; the last has the number last_sequence_
  std::size_t bytes_ = 0;
  std::int64_t last_sequence_;
  std::list<std::weak_ptr<Flag>> waiters_;
};

}  // namespace envhost::host
