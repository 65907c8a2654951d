// Follows the workspace from one look to the next, for one stream.
#pragma once

#include <envhost/operations/snapshots.hpp>
#include <memory>
#include <mutex>

namespace envhost::guest {

struct Scope;

class Tracker {
 public:
  Tracker();
  ~Tracker();

  // The token for the next look. Empty if the request's is unknown.
  std::optional<std::string> look(const ScanWorkspace& request, const Scope& scope);
  // A path that was restored counts as captured, even if it would now be left out as ignored.
  void keep_captured(const TreeRecord& restored);

 private:
  struct State;

  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::guest
