// Keeps the folders down to the latest path open, for batches that go through a tree in order.
// It follows no link and crosses no mount.
#pragma once

#include <sys/stat.h>

#include <envhost/tree_record.hpp>

#include "guest/files/workspace.hpp"
#include "guest/snapshot/capture_rules.hpp"
#include "guest/snapshot/outer_git.hpp"

namespace envhost::guest {

class FolderTrail {
 public:
  explicit FolderTrail(const WorkspaceView& workspace) : workspace_{workspace} {}
  FolderTrail(const FolderTrail&) = delete;
  FolderTrail& operator=(const FolderTrail&) = delete;
  ~FolderTrail() { leave_to(0); }

  // The folder that holds the path. -1 if it cannot be reached; errno says why.
  int parent_of(std::string_view path) {
    if (levels_.empty()) {
      levels_.push_back({"", workspace_.open_top()});
    }
    std::size_t depth = 1;
    bool reached = true;
    for_each_name(path, [&](std::string_view name, bool is_last) {
      if (reached && (is_last || depth == levels_.size() || levels_[depth].name != name)) {
        leave_to(depth);
        reached = is_last || enter(path.substr(0, name.data() + name.size() - path.data()));
      }
      ++depth;
    });
    return reached ? levels_.back().fd.get() : -1;
  }

  // Goes into a folder of the latest parent.
  bool enter(std::string_view path) {
    const int parent = levels_.back().fd.get();
    const std::string name = last_name(path);
    const auto worktree = path == worktree_folder ? OuterGit::of(workspace_.path()) : std::nullopt;
    const bool is_root = path == machine_folder && workspace_.covers_machine();
    Fd fd = open_directory(parent, is_root ? "/" : worktree ? worktree->folder() : name);
    if (fd && is_foreign_mount(parent, path, fd.get())) {
      fd.reset();
      errno = EXDEV;
    }
    if (!fd) {
      return false;
    }
    levels_.push_back({name, std::move(fd)});
    return true;
  }

  // Lets the latest folder's owner change it until the trail leaves it.
  void make_writable() {
    Level& level = levels_.back();
    struct stat status{};
    if (!std::exchange(level.is_writable, true) && ::fstat(level.fd.get(), &status) == 0 &&
        (status.st_mode & S_IWUSR) == 0 &&
        ::fchmod(level.fd.get(), status.st_mode | S_IWUSR) == 0) {
      level.mode = status.st_mode & ALLPERMS;
    }
  }

  // Closes every folder, and gives each its own mode back.
  void leave() { leave_to(0); }

 private:
  struct Level {
    std::string name;
    Fd fd;
    bool is_writable = false;
    std::optional<mode_t> mode{};
  };

  void leave_to(std::size_t depth) {
    for (; levels_.size() > depth; levels_.pop_back()) {
      if (const std::optional<mode_t>& mode = levels_.back().mode) {
        ::fchmod(levels_.back().fd.get(), *mode);
      }
    }
  }

  WorkspaceView workspace_;
  std::vector<Level> levels_;
};

}  // namespace envhost::guest
