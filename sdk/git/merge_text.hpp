// The three-way merge of one text file, for undo, forks and Docker's copied workspaces alike.
#pragma once

#include <optional>
#include <string>

namespace envhost {

// Empty for binary files, and for edits to the same or neighbouring lines.
std::optional<std::string> merge_text(std::string_view base, std::string_view ours,
                                      std::string_view theirs);

}  // namespace envhost
