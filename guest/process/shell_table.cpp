#include "guest/process/shell_table.hpp"

#include "guest/session.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t most_shells = 256;
constexpr std::size_t longest_id = 256;

}  // namespace

std::shared_ptr<ShellTable::Slot> ShellTable::slot_for(const std::string& id, uid_t user) {
  if (id.size() > longest_id) {
    throw Error{Code::invalid_argument, "shellId is over 256 bytes"};
  }
  const std::lock_guard lock{mutex_};
  if (const auto found = slots_.find({id, user}); found != slots_.end()) {
    return found->second;
  }
  std::erase_if(slots_, [](const auto& entry) {
    return entry.second.use_count() == 1 && !entry.second->shell;
  });
  if (slots_.size() >= most_shells) {
    throw Error{Code::busy, std::to_string(most_shells) +
                                " lasting shells are open; reuse one, or run `exit` in some"};
  }
  return slots_[{id, user}] = std::make_shared<Slot>();
}

ShellOutcome ShellTable::run(const ExecuteCommand& request, Scope& scope, Sink& sink) {
  check_command_line(request);
  const std::shared_ptr<Slot> slot = slot_for(request.shell_id.value_or(""), scope.user.uid);
  const Deadline deadline = request.timeout_ms > 0 ? after_ms(request.timeout_ms) : Deadline{};
  std::unique_lock turn{slot->turn, std::defer_lock};
  while (!turn.try_lock_for(std::chrono::milliseconds{20})) {
    scope.call.throw_if_cancelled();
    if (deadline && Clock::now() > *deadline) {
      throw Error{Code::busy,
                  "that shell ran another command for all of timeoutMs, so this one was not "
                  "started; wait for it, or use another shellId"};
    }
  }
  if (!slot->shell || !slot->shell->wake()) {
    slot->shell = std::make_unique<LastingShell>(scope);
  }
  ShellOutcome outcome = slot->shell->run(request, scope, sink);
  if (outcome.shell_ended) {
    slot->shell.reset();
  }
  return outcome;
}

}  // namespace envhost::guest
