// A linked worktree or a submodule names its git folder in a .git file (gitrepository-layout), so
// git in a plain copy would change the original's HEAD and index. Commands have written all of
// these files, so no symbolic link among them is followed.
#include "lib/trees/fork_repository.hpp"

#include <algorithm>
#include <envhost/fd.hpp>
#include <sstream>
#include <vector>

#include "lib/trees/trees.hpp"
#include "paths/outer_repository.hpp"

namespace envhost {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view parting = "cannot part the fork from its source's repository";

bool is_real_folder(const fs::path& path) {
  std::error_code gone;
  return real_path(path) == path && is_directory(path, gone);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  return is_real_folder(folder) ? std::vector<fs::path>{fs::directory_iterator{folder}, {}}
                                : std::vector<fs::path>{};
}

void write_anew(const fs::path& path, const std::string& text) {
  std::error_code gone;
  fs::remove(path, gone);
  const Fd file =
      Fd::checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), parting);
  write_all(file.get(), text, parting);
}

// A link to a git folder that was copied too is led to that copy, and any other is cut. `name` is
// the path of a .git file from the top of both trees.
void part_git_link(const fs::path& copy, const fs::path& original, const fs::path& name) {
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
  const std::string path =
      is_copied ? target.lexically_relative(folder).native()
                : "(this fork has no repository, since its source's could not be copied)";
  write_anew(link, std::string{prefix} + path + '\n');
}

// The top repository needs no core.worktree, and one there could apply to worktrees added later.
// Of two values for one setting, git takes the last.
void set_work_tree(const fs::path& git_folder, const fs::path& work_tree) {
  std::string quoted;
  for (const char letter : work_tree.lexically_relative(git_folder).string()) {
    quoted.append(letter == '"' || letter == '\\' ? "\\" : "") += letter;
  }
  for (const char* name : {"config", "config.worktree"}) {
    const fs::path path = git_folder / name;
    if (!is_regular_file(symlink_status(path))) {
      continue;
    }
    const Fd file = Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), parting);
    std::istringstream lines{read_all(file.get(), 16 << 20)};
    std::string text;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("\tworktree = ")) {
        text.append(line) += '\n';
      } else if (git_folder != work_tree / ".git") {
        text.append("\tworktree = \"").append(quoted) += "\"\n";
      }
    }
    write_anew(path, text + "[core]\n\tbare = false\n");
  }
}

// Both ends of a linked worktree name each other, and `git worktree repair` writes through those
// names. `listed` holds the entries as they were, and `kept` their copies.
void part_worktrees(const fs::path& listed, const fs::path& kept, const fs::path& copy,
                    const fs::path& original) {
  for (const fs::path& entry : entries_of(kept)) {
    const fs::path link = path_named_in(listed / entry.filename() / "gitdir", "");
    if (link.filename() != ".git" || !is_real_folder(entry) ||
        lies_in(link.native(), copy.native())) {
      continue;
    }
    // A worktree that this machine lacks is a container's, whose fork sees the same paths.
    std::error_code gone;
    const bool is_here = exists(link, gone);
    if (lies_in(link.native(), original.native())) {
      const fs::path name = link.lexically_relative(original);
      part_git_link(copy, original, name);
      if (is_here) {
        write_anew(entry / "gitdir", (copy / name).native() + '\n');
      }
    } else if (is_here) {
      remove_tree(entry);
    }
  }
}

void move_into(const fs::path& from, const fs::path& to) {
  for (const fs::path& entry : entries_of(from)) {
    if (const fs::path place = to / entry.filename();
        is_real_folder(entry) && is_real_folder(place)) {
      move_into(entry, place);
    } else {
      remove_tree(place);
      fs::rename(entry, place);
    }
  }
}

// Puts what belongs to that linked worktree in the place of what belongs to the main one.
void make_main_worktree(const fs::path& git, const fs::path& name) {
  constexpr auto shared = std::to_array<std::string_view>(
      {"branches", "common", "config", "hooks", "info", "lfs", "logs", "lost-found", "objects",
       "packed-refs", "refs", "remotes", "rr-cache", "shallow", "svn", "worktrees"});
  for (const fs::path& entry : entries_of(git)) {
    if (std::ranges::count(shared, entry.filename().native()) == 0) {
      remove_tree(entry);
    }
  }
  for (const char* own :
       {"logs/HEAD", "refs/bisect", "refs/worktree", "refs/rewritten", "info/sparse-checkout"}) {
    if (is_real_folder((git / own).parent_path())) {
      remove_tree(git / own);
    }
  }
  move_into(git / "worktrees" / name, git);
  for (const char* link : {"worktrees", "commondir", "gitdir", "locked"}) {
    remove_tree(git / link);
  }
}

// The submodules' git folders have moved with the repository, from beneath `old_folder`.
void relink_submodules(const fs::path& folder, const fs::path& old_folder, const fs::path& copy,
                       const fs::path& original) {
  for (const fs::path& entry : entries_of(folder)) {
    const fs::path old = old_folder / entry.filename();
    if (!is_real_folder(entry / "objects")) {
      relink_submodules(entry, old, copy, original);  // a submodule's name may have slashes
      continue;
    }
    const fs::path old_tree = work_tree_of(old);
    if (const fs::path tree = copy / old_tree.lexically_relative(original);
        old_tree != original && lies_in(old_tree.native(), original.native()) &&
        is_real_folder(tree) && is_regular_file(symlink_status(tree / ".git"))) {
      write_anew(tree / ".git", "gitdir: " + entry.lexically_relative(tree).native() + '\n');
      set_work_tree(entry, tree);
    }
    relink_submodules(entry / "modules", old / "modules", copy, original);
  }
}

// A worktree's reftable cannot be joined with the repository's by moving files.
void copy_outer_repository(const fs::path& copy, const fs::path& original, int cancel_fd) {
  const std::optional<OuterRepository> outer = find_outer_repository(original);
  const fs::path git = copy / ".git";
  if (!outer || outer->top != original || !is_regular_file(symlink_status(git)) ||
      (outer->own != outer->common && exists(outer->common / "reftable"))) {
    return;
  }
  // The folder that is copied must be the one that was judged, whatever its path leads to by now.
  const Fd common = Fd::checked(::open(outer->common.c_str(), O_PATH | O_CLOEXEC), parting);
  if (fs::read_symlink(path_of_fd(common.get())) != outer->common) {
    return;
  }
  fs::remove(git);
  copy_tree({.from = path_of_fd(common.get()), .to = git, .cancel_fd = cancel_fd});
  part_worktrees(outer->common / "worktrees", git / "worktrees", copy, original);
  if (outer->own != outer->common) {
    make_main_worktree(git, outer->own.filename());
  }
  set_work_tree(git, copy);
  relink_submodules(git / "modules", outer->own / "modules", copy, original);
}

}  // namespace

void part_git_from_original(const fs::path& copy, const fs::path& seen_at,
                            const std::optional<fs::path>& folder, int cancel_fd) {
  const fs::path top = real_path(copy);
  if (folder) {
    copy_outer_repository(top, real_path(*folder), cancel_fd);
  }
  part_git_link(top, seen_at, ".git");
  part_worktrees(top / ".git/worktrees", top / ".git/worktrees", top, seen_at);
}

}  // namespace envhost
