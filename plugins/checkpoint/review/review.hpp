// The operations that only read the history.
#pragma once

#include <envhost/operations/timeline.hpp>

#include "history/history.hpp"

namespace envhost::checkpoint {

Checkpoint describe_step(Transaction& store, const Step& step, const ChangeView& view);

ListCheckpoints::Result list_checkpoints(History& history, const ListCheckpoints& request,
                                         const Call& call);
ListSessions::Result list_sessions(History& history, const Call& call);
CompareFile::Result compare_file(History& history, const CompareFile& request, const Call& call);
// These two capture the present if they compare with it.
ListChanges::Result list_changes(History& history, const ListChanges& request, const Call& call);
DiffCheckpoint::Result diff_checkpoint(History& history, const DiffCheckpoint& request,
                                       const Call& call);

// Whether that diff needs the workspace, and not just the store.
bool looks_at_workspace(const DiffCheckpoint& request);

}  // namespace envhost::checkpoint
