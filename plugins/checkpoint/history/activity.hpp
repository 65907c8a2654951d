// Makes steps and turns of what an agent does with tools of its own.
//
// envhost does not run such a call, and may never hear of its end. So the step has no Hold, and
// lives in the store alone. What changes is surely the call's only until a deadline, or if its end
// is reported. Later changes may be a person's, and undo then asks for force.
#pragma once

#include "history/history.hpp"
#include "wire/activity.hpp"

namespace envhost::checkpoint {

// The start of the name of each client that is a conversation.
inline constexpr std::string_view hooked_client = "hook:";

wire::RecordActivity::Result record_activity(History& history, const wire::RecordActivity& request,
                                             const Call& call);

// As find_step(), but "turn:N" names the steps under the prompt with that sequence number, as one.
Step find_step_or_turn(Transaction& store, const std::string& session, const std::string& name,
                       bool with_undone);

// The steps of the latest turn that has any left to undo, as one step. Throws not_found.
Step turn_to_undo(Transaction& store, const Asker& asker);

}  // namespace envhost::checkpoint
