#include "server/e2b_api/sandbox.hpp"

namespace envhost::server::e2b {
namespace {

template <class Operation>
void call(const Served& served, Operation request) {
  const ServedEnvironment::Use use{served, [] {}};
  use->call({.operation = Operation::about.name, .arguments = to_object(request)});
}

// The wall clock may be set, and an environment may be started or deleted by other routes.
constexpr std::int64_t longest_sleep_ms = 10'000;
constexpr std::int64_t shortest_sleep_ms = 50;

}  // namespace

Notes Sandbox::notes() const {
  const std::scoped_lock lock{mutex_};
  return notes_;
}

void Sandbox::set_expiry(std::int64_t seconds, bool may_shorten) {
  const std::scoped_lock exclusive{lifecycle_mutex_};
  Notes changed = notes();
  changed.end_ms = std::max(now_ms() + (1000 * seconds), may_shorten ? 0 : changed.end_ms);
  served_->update_record([&](Record& record) { record.notes[Notes::key] = to_object(changed); });
  const std::scoped_lock lock{mutex_};
  notes_.end_ms = changed.end_ms;
}

bool Sandbox::pause(bool keeps_memory) {
  const std::scoped_lock exclusive{lifecycle_mutex_};
  const bool changes = !is_paused();
  if (changes) {
    call(served_, StopEnvironment{.freeze = keeps_memory});
    was_paused_ = true;
  }
  return changes;
}

bool Sandbox::resume(std::int64_t seconds) {
  const std::scoped_lock exclusive{lifecycle_mutex_};
  const bool changes = is_paused();
  if (changes) {
    call(served_, StartEnvironment{});
  }
  set_expiry(seconds, /*may_shorten=*/false);
  was_paused_ = false;
  return changes;
}

std::optional<std::int64_t> Sandbox::end_ms() {
  if (is_paused()) {
    was_paused_ = true;
    return {};
  }
  if (was_paused_.exchange(false) && notes().end_ms <= now_ms()) {
    set_expiry(default_timeout_seconds, /*may_shorten=*/false);
  }
  return notes().end_ms;
}

void Sandbox::expire(Fleet& fleet) {
  const std::scoped_lock exclusive{lifecycle_mutex_};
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

Error no_such_sandbox(std::string_view id) {
  return {Code::not_found, "The sandbox was not found: " + in_quotes(id) +
                               " was killed, ran out of time or never existed"};
}

Sandboxes::Sandboxes(Fleet& fleet) : fleet_{fleet}, reaper_{[this] { reap(); }} {}

Sandboxes::~Sandboxes() {
  is_closing_ = true;
  changed_.raise();
  reaper_.join();
}

SandboxRef Sandboxes::sandbox_of(const Served& served) {
  const std::scoped_lock lock{mutex_};
  const auto [known, is_new] = known_.try_emplace(served->id());
  if (is_new) {
    const Record record = served->record();
    if (const json::value* notes = record.notes.if_contains(Notes::key)) {
      known->second = std::make_shared<Sandbox>(served, from_object<Notes>(notes->as_object()));
    }
  }
  return known->second;
}

SandboxRef Sandboxes::find(std::string_view id) {
  const Served served = fleet_.find(id);
  return served ? sandbox_of(served) : nullptr;
}

SandboxRef Sandboxes::at(std::string_view id) {
  SandboxRef sandbox = find(id);
  if (!sandbox) {
    throw no_such_sandbox(id);
  }
  return sandbox;
}

std::vector<SandboxRef> Sandboxes::all() {
  std::vector<SandboxRef> sandboxes;
  for (const Served& served : fleet_.all()) {
    if (SandboxRef sandbox = sandbox_of(served)) {
      sandboxes.push_back(std::move(sandbox));
    }
  }
  const std::scoped_lock lock{mutex_};
  std::erase_if(known_, [this](const auto& entry) { return !fleet_.find(entry.first); });
  return sandboxes;
}

void Sandboxes::reap() {
  while (!is_closing_) {
    std::int64_t next_ms = now_ms() + longest_sleep_ms;
    try {
      std::vector<Served> due;
      for (const SandboxRef& sandbox : all()) {
        // A sandbox whose pipeline is gone could not be removed completely, so it never expires.
        const auto end_ms =
            sandbox->served()->catalogue_entry() != nullptr ? sandbox->end_ms() : std::nullopt;
        if (end_ms && *end_ms <= now_ms()) {
          due.push_back(sandbox->served());
        } else if (end_ms) {
          next_ms = std::min(next_ms, *end_ms);
        }
      }
      for_each_in_parallel(due, [this](const Served& served) {
        try {
          sandbox_of(served)->expire(fleet_);
        } catch (const std::exception& error) {
          log(LogLevel::warning, std::string{"cannot end a sandbox: "} + error.what(),
              {{"environment", served->id()}});
        }
      });
    } catch (const std::exception& error) {
      log(LogLevel::error, std::string{"cannot look at the sandboxes: "} + error.what());
    }
    wait_for(changed_.fd(), POLLIN, after_ms(std::max(next_ms - now_ms(), shortest_sleep_ms)));
    changed_.lower();
  }
}

}  // namespace envhost::server::e2b
