#include "server/e2b_api/sandboxes.hpp"

#include "host/core/log.hpp"

namespace envhost::host::e2b {
namespace {

// The wall clock may be set, and an environment may be started or deleted by other routes.
constexpr std::int64_t longest_sleep_ms = 10'000;
constexpr std::int64_t shortest_sleep_ms = 50;

}  // namespace

Sandboxes::Sandboxes(service::Fleet& fleet) : fleet_{fleet}, reaper_{[this] { watch_lives(); }} {}

Sandboxes::~Sandboxes() {
  is_closing_ = true;
  changed_.raise();
  reaper_.join();
}

SandboxRef Sandboxes::sandbox_of(const service::Served& served) {
  const std::scoped_lock lock{mutex_};
  const auto [known, is_new] = known_.try_emplace(served->id());
  if (is_new) {
    const service::Record record = served->record();
    if (const json::value* notes = record.notes.if_contains(Notes::key)) {
      known->second = std::make_shared<Sandbox>(served, from_object<Notes>(notes->as_object()));
    }
  }
  return known->second;
}

SandboxRef Sandboxes::find(std::string_view id) {
  const service::Served served = fleet_.find(id);
  return served ? sandbox_of(served) : nullptr;
}

SandboxRef Sandboxes::at(std::string_view id) {
  SandboxRef sandbox = find(id);
  if (!sandbox) {
    throw Error{Code::not_found, "The sandbox was not found: " + in_quotes(id) +
                                     " was killed, ran out of time or never existed"};
  }
  return sandbox;
}

std::vector<SandboxRef> Sandboxes::all() {
  std::vector<SandboxRef> sandboxes;
  for (const service::Served& served : fleet_.all()) {
    if (SandboxRef sandbox = sandbox_of(served)) {
      sandboxes.push_back(std::move(sandbox));
    }
  }
  const std::scoped_lock lock{mutex_};
  std::erase_if(known_, [this](const auto& entry) { return !fleet_.find(entry.first); });
  return sandboxes;
}

void Sandboxes::watch_lives() {
  while (!is_closing_) {
    std::int64_t next_ms = now_ms() + longest_sleep_ms;
    try {
      std::vector<service::Served> due;
      for (const SandboxRef& sandbox : all()) {
        // Without its pipeline it could not be ended whole.
        const auto end_ms =
            sandbox->served()->offer() != nullptr ? sandbox->end_ms() : std::nullopt;
        if (end_ms && *end_ms <= now_ms()) {
          due.push_back(sandbox->served());
        } else if (end_ms) {
          next_ms = std::min(next_ms, *end_ms);
        }
      }
      for_each_in_parallel(due, [this](const service::Served& served) {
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

}  // namespace envhost::host::e2b
