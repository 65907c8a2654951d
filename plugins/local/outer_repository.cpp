#include "outer_repository.hpp"

#include <fstream>

#include "link/protected_files.hpp"
#include "paths/real_path.hpp"

namespace envhost::local {
namespace {

// The path that a one-line file gives after `prefix`, from that file's folder.
std::filesystem::path path_named_in(const std::filesystem::path& file, std::string_view prefix) {
  std::string line;
  if (std::error_code gone; is_regular_file(symlink_status(file, gone))) {
    std::getline(std::ifstream{file}, line);
  }
  return !line.empty() && line.starts_with(prefix)
             ? real_path(file.parent_path() / line.substr(prefix.size()))
             : "";
}

std::filesystem::path git_folder_of(const std::filesystem::path& top) {
  if (std::error_code gone; is_directory(symlink_status(top / ".git", gone))) {
    return top / ".git";
  }
  const std::filesystem::path own = path_named_in(top / ".git", "gitdir: ");
  if (own.parent_path().filename() == "worktrees" &&
      path_named_in(own / "gitdir", "") == top / ".git") {
    return own.parent_path().parent_path();
  }
  // A submodule's is kept by a repository above it.
  for (std::filesystem::path above = top; above.has_relative_path();) {
    above = above.parent_path();
    if (lies_in(own.native(), (above / ".git/modules/").native())) {
      return own;
    }
  }
  return {};
}

}  // namespace

std::optional<OuterRepository> find_outer_repository(const std::string& workspace) {
  std::filesystem::path top = workspace;
  for (std::error_code gone; !exists(symlink_status(top / ".git", gone)); top = top.parent_path()) {
    if (!top.has_relative_path()) {
      return {};
    }
  }
  const std::filesystem::path git = git_folder_of(top);
  if (git.empty() || lies_in(git.native(), workspace) ||
      ::access((git / "HEAD").c_str(), F_OK) != 0) {
    return {};
  }
  return OuterRepository{top, git, link::protected_files_of_git(git)};
}

}  // namespace envhost::local
