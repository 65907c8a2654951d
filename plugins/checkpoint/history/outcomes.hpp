// How calls ended: their exit codes, durations and connections.
//
// No undo needs them, so they lie in a note beside the log, one line each, and are never synced.
#pragma once

#include <envhost/operations/timeline.hpp>

#include "store/store.hpp"

namespace envhost::checkpoint {

// Does nothing on a full disk.
void record_outcome(Transaction& store, std::int64_t sequence, std::string_view execution_id,
                    StepOutcome outcome);
void keep_outcomes(Transaction& store, const std::set<std::int64_t>& sequences);

// Parses the note from its end, and only as far as needed.
class Outcomes {
 public:
  explicit Outcomes(Transaction& store);

  std::optional<StepOutcome> of(const Record& call);

 private:
  std::string unread_;
  std::int64_t read_back_to_ = max_json_integer;
  std::map<std::pair<std::int64_t, std::string>, StepOutcome> read_;
};

}  // namespace envhost::checkpoint
