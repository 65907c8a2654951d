#include "host/core/event_log.hpp"

#include "text/timestamp.hpp"

namespace envhost::host {

void EventLog::add(std::string_view type, const json::object& fields) {
  json::object event{{"sequence", 0}, {"type", type}, {"time", timestamp(wall_time())}};
  for (const auto& field : fields) {
    event.emplace(field.key(), field.value());
  }
  {
    const std::scoped_lock lock{mutex_};
    event["sequence"] = last_sequence_ + 1;
    bytes_ += events_.emplace_back(to_text(event)).size();
    ++last_sequence_;
    while (events_.size() > most_events_ || bytes_ > most_bytes) {
      bytes_ -= events_.front().size();
      events_.pop_front();
    }
    for (const auto& waiter : std::exchange(waiters_, {})) {
      if (const auto wakeup = waiter.lock()) {
        wakeup->raise();
      }
    }
  }
  if (observer_) {
    observer_(event);
  }
}

WaitEvents::Result EventLog::wait(const WaitEvents& request, const Context& context,
                                  int cancel_fd) {
  std::unique_lock lock{mutex_};
  const bool is_of_this_run = request.after >= start_ && request.after <= last_sequence_;
  const bool has_restarted = request.after != 0 && !is_of_this_run;
  const std::int64_t after = is_of_this_run ? request.after : start_;
  if (after == last_sequence_ && request.wait_ms > 0 && !has_restarted) {
    const auto wakeup = std::make_shared<Flag>();
    std::erase_if(waiters_, [](const auto& waiter) { return waiter.expired(); });
    waiters_.push_back(wakeup);
    lock.unlock();
    std::array fds{pollfd{wakeup->fd(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, after_ms(request.wait_ms));
    if (fds[1].revents != 0) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    lock.lock();
  }
  WaitEvents::Result result =
      page(after, context.output_limit.value_or(limits::default_output_bytes));
  if (has_restarted) {
    result.restarted = true;
    ++result.dropped;
  }
  return result;
}

WaitEvents::Result EventLog::page(std::int64_t after, std::int64_t budget) const {
  const std::int64_t last_dropped = last_sequence_ - std::ssize(events_);
  WaitEvents::Result result{.next_after = std::max(after, last_dropped)};
  result.dropped = result.next_after - after;
  for (; result.next_after < last_sequence_; ++result.next_after) {
    const std::string& event = events_[static_cast<std::size_t>(result.next_after - last_dropped)];
    budget -= std::ssize(event) + 1;
    // One event always goes through, or its reader could never get past it.
    if (budget < 0 && !result.events.empty()) {
      result.has_more = true;
      break;
    }
    result.events.push_back(parse_object(event));
  }
  return result;
}

}  // namespace envhost::host
