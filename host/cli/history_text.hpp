// The history's results as text for a terminal.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::host::cli {

// A heading, and beneath it the changes unless a patch is to follow.
std::string step_text(const Checkpoint& step, bool with_changes = true);
// What follows the steps in a log.
std::string log_footer(const ListCheckpoints::Result& history);
std::string status_text(const ListChanges::Result& status);
std::string sessions_text(const ListSessions::Result& sessions);

std::string name_status_text(const std::vector<FileChange>& changes);
std::string stat_text(const DiffCheckpoint::Result& diff);
// Coloured and escaped, with lines for what a patch cannot show.
std::string patch_text(const DiffCheckpoint::Result& diff);

// `verb` is like "undid" or "would undo".
std::string restored_text(const Restored& restored, std::string_view verb);

// Warns on stderr if the result of a changing call says that something was lost.
void warn_of_losses(const json::object& result);
// Says on stderr if the result is the first from a sandbox that has replaced a lost one.
void warn_of_replacement(const json::object& result);

}  // namespace envhost::host::cli
