// Reading one session's history.
#pragma once

#include "history/concealment.hpp"
#include "store/store.hpp"

namespace envhost::checkpoint {

ListCheckpoints::Result list_checkpoints(Store::Lock& store, const std::string& session,
                                         const ListCheckpoints& request, std::int64_t max_bytes,
                                         const Concealment& concealment);

// Throws not_found if this session has no checkpoint.
void check_has_history(const Log& log, const std::string& session);

// By execution id, by label, or by all or the start of its id. Throws not_found and
// ambiguous_match.
Record find_checkpoint(const Log& log, const std::string& session, const std::string& name);

// Where undo or redo leads from `present`. Throws not_found, saying why there is no such place.
Record undo_target(const Log& log, const Record& present);
Record redo_target(const Log& log, const Record& present);

}  // namespace envhost::checkpoint
