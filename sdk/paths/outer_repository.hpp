// Finds the git folders of a workspace that does not hold them: a linked worktree, a submodule or a
// repository's subfolder (gitrepository-layout).
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <optional>

#include "paths/real_path.hpp"

namespace envhost {

struct OuterRepository {
  std::filesystem::path top;     // of the work tree
  std::filesystem::path own;     // has that tree's HEAD and index
  std::filesystem::path common;  // has the objects and refs
};

// The path that follows `prefix` on a line of one of git's files, from that file's folder.
inline std::filesystem::path path_named_in(const std::filesystem::path& file,
                                           std::string_view prefix) {
  std::error_code gone;
  if (!is_regular_file(symlink_status(file, gone)) || file_size(file, gone) > 1 << 20) {
    return {};
  }
  std::ifstream lines{file};
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line.starts_with(prefix)) {
      return real_path(file.parent_path() / line.substr(0, line.find('\r')).substr(prefix.size()));
    }
  }
  return {};
}

// A sparse checkout moves a submodule's core.worktree to config.worktree.
inline std::filesystem::path work_tree_of(const std::filesystem::path& git_folder) {
  std::filesystem::path tree = path_named_in(git_folder / "config.worktree", "worktree = ");
  return tree.empty() ? path_named_in(git_folder / "config", "worktree = ") : tree;
}

// `workspace` has no links in it. A command may have written its .git file, so that is believed
// only if the folder which it names names the work tree in turn.
inline std::optional<OuterRepository> find_outer_repository(const std::string& workspace) {
  std::filesystem::path top = workspace;
  struct stat status{};
  for (; ::lstat((top / ".git").c_str(), &status) != 0; top = top.parent_path()) {
    if (!top.has_relative_path()) {
      return {};
    }
  }
  // Like git, this believes no .git that another user may have put into a shared folder.
  if (top != workspace && status.st_uid != ::geteuid()) {
    return {};
  }
  OuterRepository found{top, top / ".git", top / ".git"};
  if (!S_ISDIR(status.st_mode)) {
    found.own = found.common = path_named_in(top / ".git", "gitdir: ");
    if (found.own.parent_path().filename() == "worktrees" &&
        path_named_in(found.own / "gitdir", "") == top / ".git") {
      found.common = found.own.parent_path().parent_path();
    } else if (found.own.empty() || work_tree_of(found.own) != top) {
      return {};
    }
  }
  if (lies_in(found.own.native(), workspace) ||
      ::access((found.common / "HEAD").c_str(), F_OK) != 0) {
    return {};
  }
  return found;
}

}  // namespace envhost
