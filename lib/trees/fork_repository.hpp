// Makes git work in a copy of a work tree, without reaching the original's repository.
#pragma once

#include <filesystem>
#include <optional>

namespace envhost {

// Commands saw the original at `seen_at`, and `folder` is where it lies on this machine. A copy of
// a linked worktree or a submodule gets a repository of its own, with the original's HEAD and
// index. No command may be running in the copy.
void part_git_from_original(const std::filesystem::path& copy, const std::filesystem::path& seen_at,
                            const std::optional<std::filesystem::path>& folder, int cancel_fd);

}  // namespace envhost
