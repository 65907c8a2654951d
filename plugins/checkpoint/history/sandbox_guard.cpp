#include "history/sandbox_guard.hpp"

#include <envhost/operations/environment.hpp>
#include <envhost/operations/processes.hpp>

#include "wire/sandbox_pin.hpp"

namespace envhost::checkpoint {

bool SandboxGuard::admit(Call& call) {
  if (is_plain_ || !history_.may_seed(call)) {
    return false;
  }
  std::unique_lock lock{mutex_};
  const std::optional<std::string> seeded = seeded_;
  lock.unlock();

  const RemoteWorkspace unpinned{*setup_.next, call};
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
    history_.seed(call, *state.sandbox_id);
    lock.lock();
    seeded_ = state.sandbox_id;
  }
  return true;
}

}  // namespace envhost::checkpoint
