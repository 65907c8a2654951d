// The steps of one `envhost run`: from the program's hooks, and until the first of those, from the
// pauses between its changes.
#pragma once

#include <envhost/operations/network.hpp>
#include <set>
#include <thread>

#include "host/agents/payload.hpp"
#include "host/cli/invocation.hpp"

namespace envhost::host::cli {

// Use it from one thread at a time.
class RunSteps {
 public:
  // Takes the checkpoint that the program starts from.
  RunSteps(Invocation& invocation, std::string command, bool expects_hooks);
  RunSteps(const RunSteps&) = delete;
  RunSteps& operator=(const RunSteps&) = delete;
  ~RunSteps() { pause(); }

  // Returns what the model is to be told now.
  std::string record(const agents::Payload& payload);
  // Between these two the program is stopped, so all that changes is outside work.
  void pause();
  void resume();
  // Call it once the program has ended.
  void finish();
  // What changed, which hosts were contacted, and how to undo.
  std::string summary(const std::string& program);

 private:
  template <class Operation>
  typename Operation::Result call(Operation request, int cancel_fd = -1);
  void follow();
  std::map<std::string, NetworkConnection> connections();
  void add_connections(wire::RecordActivity& activity);
  std::string news_of_refusals();

  Invocation& invocation_;
  wire::FollowChanges following_;
  std::string start_;
  std::set<std::string> conversations_;
  agents::Notices notices_;
  std::map<std::string, std::int64_t> refusals_told_;
  std::map<std::string, std::int64_t> counts_at_hook_;
  Flag pausing_;
  std::jthread follower_;
};

}  // namespace envhost::host::cli
