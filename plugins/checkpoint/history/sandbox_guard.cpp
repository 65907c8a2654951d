#include "history/sandbox_guard.hpp"

#include <envhost/operations/environment.hpp>
#include <envhost/operations/processes.hpp>

#include "wire/sandbox_pin.hpp"

namespace envhost::checkpoint {

// It asks no backend.
bool SandboxGuard::may_need_seeding(const Call& call) {
  if (const Recorder::Home home = history_.recorder().home(); home != Recorder::Home::unknown) {
    return home == Recorder::Home::sandbox;
  }
  // Another host may have begun the history since the first call.
  if (!asked_about_sandboxes_ || call.mutates()) {
    store_has_sandboxes_ = history_.store().has_note(Recorder::sandboxes_note);
    asked_about_sandboxes_ = true;
  }
  return store_has_sandboxes_;
}

bool SandboxGuard::admit(Call& call) {
  if (is_plain_ || !may_need_seeding(call)) {
    return false;
  }
  std::unique_lock lock{mutex_};
  const std::optional<std::string> seeded = seeded_;
  lock.unlock();

  const RemoteWorkspace unpinned = history_.workspace_for(call);
  // Not asked at first, when it would start the backend and hide why that failed.
  EnvironmentState state = seeded ? unpinned.call(EnvironmentStatus{}) : EnvironmentState{};
  if (!seeded || state.status != Status::connected) {
    // A status revives nothing, and start_environment would also start what was stopped.
    unpinned.call(ListProcesses{});
    state = unpinned.call(EnvironmentStatus{});
  }
  if (state.status != Status::connected) {
    throw Error{Code::unavailable, state.message.value_or("the backend was lost; call again")};
  }
  if (!state.sandbox_id) {
    is_plain_ = true;  // another backend shares the store
    return false;
  }
  wire::pin_to_sandbox(call, *state.sandbox_id);
  if (state.sandbox_id != seeded) {
    restorer_.seed(call, *state.sandbox_id);
    lock.lock();
    seeded_ = state.sandbox_id;
  }
  return true;
}

}  // namespace envhost::checkpoint
