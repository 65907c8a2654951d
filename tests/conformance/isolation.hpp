// Runs a piece of work in a child process, so that a plugin's crash or hang fails only one test.
//
// The child writes notes to a pipe (the journal) as it goes, so the parent knows the last step even
// after a crash. On a timeout or an interruption the parent first sends SIGTERM, which makes the
// child cancel its calls and close its environment. In the end it kills the child's process group.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace envhost::conformance {

enum class Verdict : std::uint8_t { passed, failed, unsupported, skipped };

struct Outcome {
  Verdict verdict = Verdict::passed;
  std::vector<std::string> reasons{};
  std::string result{};  // what the work returned
};

// After this call, SIGINT, SIGTERM and SIGHUP ask the running child to unwind instead of exiting.
void catch_interruptions();
// The last of those signals, or 0.
int interruption();

// The caller must be single-threaded. `work` reports its progress through the journal.
Outcome run_isolated(const std::function<std::string()>& work, std::chrono::seconds timeout);

}  // namespace envhost::conformance
