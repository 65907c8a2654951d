// Runs a piece of work in a child process, so that a plugin's crash or hang ends nothing else.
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

// From now on SIGINT, SIGTERM and SIGHUP ask the running child to unwind, and end nothing at once.
void catch_interruptions();
// The last of those signals, or 0.
int interruption();

// The caller must have one thread. `work` tells how it goes through the journal.
Outcome run_isolated(const std::function<std::string()>& work, std::chrono::seconds patience);

}  // namespace envhost::conformance
