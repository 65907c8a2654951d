// What a server asks of the history in order to fork an environment.
#pragma once

#include <envhost/operations/forks.hpp>

#include "history/history.hpp"
#include "wire/machine.hpp"

namespace envhost::checkpoint {

ExportCheckpoint::Result export_checkpoint(History& history, const ExportCheckpoint& request,
                                           const Call& call);
StoreBase share_checkpoints(History& history, const ShareCheckpoints& request, const Call& call);
// The fork's store gets hard links to the source's packs, so either can be deleted without the
// other. No call can name an object that the fork's own log does not lead to.
void adopt_checkpoints(History& history, const AdoptCheckpoints& request, const Call& call);

// These two are for a history that covers the whole machine. A new machine is compared with the
// saved state, so what the source has deleted of the image is deleted there too.
wire::SaveMachine::Result save_machine(History& history, const wire::SaveMachine& request,
                                       const Call& call);
void load_machine(History& history, const wire::LoadMachine& request, const Call& call);

// The state that a fork began with, which a merge compares with. None for any other workspace.
std::optional<Record> origin_of_fork(Transaction& store);
// Empty if the store lacks the commit.
std::optional<ObjectId> tree_of_commit(Transaction& store, const std::string& commit);

}  // namespace envhost::checkpoint
