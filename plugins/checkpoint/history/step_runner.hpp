// Runs a call that can change files as one step: records the state before it, and what it changed.
//
// Contents are stored before the reply. Storing them later would be quicker for a large step, but a
// person's save in the meantime would pass for the step's work.
//
// Where the backend can, both scans ride on the call itself, which then runs only if nothing has
// changed since the last checkpoint. A step is listed in the store's shared state while it is open,
// so that any host that captures meanwhile knows whose changes it may be looking at.
//
// A step that starts or feeds a process stays open until the process ends or the next change
// begins.
#pragma once

#include "history/history.hpp"
#include "history/sandbox_guard.hpp"

namespace envhost::checkpoint {

// Safe from many threads.
class StepRunner {
 public:
  StepRunner(History& history, SandboxGuard& guard, const bool& backend_reports_changes)
      : history_{history}, guard_{guard}, backend_reports_changes_{backend_reports_changes} {}

  Result run(Call& call);
  // Ends the step of a process, if one is open. Without `captures` it is left to the next capture.
  void end_process_step(const Call& call, bool captures = true);

 private:
  struct Running;

  // The step of a background process, and the thread that waits for that process.
  struct ProcessStep {
    std::int64_t sequence = 0;
    std::unique_ptr<Hold> hold;  // null once the step has ended
    Flag cancel;
    std::jthread waiter;
  };

  void begin(Running& running, Call& call);
  Result call_backend(Running& running, Call& call);
  std::optional<StepChanges> finish(Running& running, const Call& call,
                                    const wire::ChangeReport* report, bool stays_open);
  void follow_process(Running& running, const Call& call, std::string process_id);
  void wait_for_process(ProcessStep& step, const Call& call, WaitForProcess request);
  void capture_for(ProcessStep& step, const Call& call, std::optional<StepKind> before,
                   std::optional<StepKind> after);

  History& history_;
  SandboxGuard& guard_;
  const bool& backend_reports_changes_;
  std::mutex process_mutex_;
  std::unique_ptr<ProcessStep> process_step_;
};

// Whether the operation can destroy a file that it names, and so takes the argument `force`.
bool destroys_its_target(std::string_view operation);
// Whether its step lasts as long as a process, and so takes the argument `stepLabel`.
bool feeds_a_process(std::string_view operation);

}  // namespace envhost::checkpoint
