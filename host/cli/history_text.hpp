// Checkpoints, diffs and restores, in words for a person.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::host::cli {

std::string timeline_text(const ListCheckpoints::Result& history);
// A letter, a tab and a path on each line.
std::string name_status_text(const std::vector<FileChange>& changes);
// Unchanged, unless stdout is a terminal.
std::string patch_text(std::string patch);
std::string restored_text(const Restored& restored);

}  // namespace envhost::host::cli
