// Parts a copy of a work tree from the original's repository. A linked worktree or a submodule
// names its git folder in a .git file, so git in a copy would change the original's HEAD and index.
#pragma once

#include <envhost/fd.hpp>

#include "paths/outer_repository.hpp"

namespace envhost {

// `name` is the path of a .git file from the top of both trees.
inline void part_git_link(const std::filesystem::path& copy, const std::filesystem::path& original,
                          const std::filesystem::path& name) {
  namespace fs = std::filesystem;
  constexpr std::string_view prefix = "gitdir: ";
  const fs::path link = copy / name;
  std::error_code gone;
  if (real_path(link.parent_path()) != link.parent_path()) {
    return;  // behind a symbolic link, it could be any file of this machine
  }
  fs::path named;
  if (is_symlink(link, gone)) {
    named = read_symlink(link);
  } else if (is_regular_file(link, gone) && file_size(link, gone) < 1 << 20) {
    std::string line;
    std::getline(std::ifstream{link}, line);
    named = line.starts_with(prefix) ? line.substr(0, line.find('\r')).substr(prefix.size()) : "";
  }
  const fs::path folder = (original / name).parent_path();
  const fs::path target = (folder / named).lexically_normal();
  const bool is_copied = lies_in(target.native(), original.native());
  // Any other folder that this machine lacks may be a container's, of which a fork has a copy.
  if (named.empty() ||
      (is_copied ? named.is_relative()
                 : target.parent_path().filename() != "worktrees" && !exists(target, gone))) {
    return;
  }
  // Git prints this text as the path that it cannot find.
  const std::string path = is_copied
                               ? target.lexically_relative(folder).native()
                               : "(a fork of a linked worktree or a submodule has no repository)";
  constexpr std::string_view attempt = "cannot part the fork from its source's repository";
  fs::remove(link, gone);
  const Fd file =
      Fd::checked(::open(link.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), attempt);
  write_all(file.get(), std::string{prefix} + path + '\n', attempt);
}

// A link to a git folder that was copied too is led to that copy, and any other is cut. No command
// may be running in the copy.
inline void part_git_from_original(const std::filesystem::path& copy,
                                   const std::filesystem::path& original) {
  namespace fs = std::filesystem;
  const fs::path top = real_path(copy);
  part_git_link(top, original, ".git");
  std::error_code none;
  for (const fs::path& worktree : fs::directory_iterator{top / ".git/worktrees", none}) {
    if (const fs::path link = path_named_in(worktree / "gitdir", "");
        link.filename() == ".git" && lies_in(link.native(), original.native())) {
      part_git_link(top, original, link.lexically_relative(original));
    }
  }
}

}  // namespace envhost
