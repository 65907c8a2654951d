// Turns a store of format 1 into one of format 2.
//
// Objects stay as they are, so every id does. Only the log is new: format 1 recorded the state
// before each call, and the change from one state to the next is now a record of its own. The new
// log is written beside the old one, and the format file then switches over. A crash before that
// leaves a whole store of format 1, and after it only a rename is left to do.
#pragma once

#include "store/contents.hpp"

namespace envhost::checkpoint {

void migrate_from_format_1(const StoreOptions& options, Contents& contents);
// Does nothing unless a migration has switched the format and not yet the log.
void finish_migration(const fs::path& store);

}  // namespace envhost::checkpoint
