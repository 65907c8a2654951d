// Finds the git folder of a workspace that is a linked worktree, or a repository's subfolder.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace envhost::local {

struct OuterRepository {
  std::string top;                   // of the work tree
  std::string git;                   // the folder with the objects and refs
  std::vector<std::string> guarded;  // paths in it by which a command could make git run a program
};

// `workspace` has no links in it. A command may have written its .git file, so that is believed
// only if the repository which it names knows of the workspace too.
std::optional<OuterRepository> find_outer_repository(const std::string& workspace);

}  // namespace envhost::local
