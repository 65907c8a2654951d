#include "server/e2b_api/sandbox.hpp"

namespace envhost::host::e2b {
namespace {

template <class Operation>
void call(const service::Served& served, Operation request) {
  const service::ServedEnvironment::Use use{served, [] {}};
  use->call({.operation = Operation::about.name, .arguments = to_object(request)});
}

}  // namespace

std::int64_t now_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
}

Notes Sandbox::notes() const {
  const std::scoped_lock lock{mutex_};
  return notes_;
}

void Sandbox::set_life(std::int64_t seconds, bool may_shorten) {
  const std::scoped_lock turn{life_};
  Notes changed = notes();
  changed.end_ms = std::max(now_ms() + (1000 * seconds), may_shorten ? 0 : changed.end_ms);
  served_->amend([&](service::Record& record) { record.notes[Notes::key] = to_object(changed); });
  const std::scoped_lock lock{mutex_};
  notes_.end_ms = changed.end_ms;
}

bool Sandbox::pause(bool keeps_memory) {
  const std::scoped_lock turn{life_};
  const bool changes = !is_paused();
  if (changes) {
    call(served_, StopEnvironment{.freeze = keeps_memory});
    was_paused_ = true;
  }
  return changes;
}

bool Sandbox::resume(std::int64_t seconds) {
  const std::scoped_lock turn{life_};
  const bool changes = is_paused();
  if (changes) {
    call(served_, StartEnvironment{});
  }
  set_life(seconds, /*may_shorten=*/false);
  was_paused_ = false;
  return changes;
}

std::optional<std::int64_t> Sandbox::end_ms() {
  if (is_paused()) {
    was_paused_ = true;
    return {};
  }
  if (was_paused_.exchange(false) && notes().end_ms <= now_ms()) {
    set_life(usual_life_seconds, /*may_shorten=*/false);
  }
  return notes().end_ms;
}

void Sandbox::expire(service::Fleet& fleet) {
  const std::scoped_lock turn{life_};
  const Notes now = notes();
  if (is_paused() || now.end_ms > now_ms()) {
    return;
  }
  if (now.auto_pause) {
    pause(now.pause_keeps_memory);
  } else {
    fleet.remove(served_);
  }
}

}  // namespace envhost::host::e2b
