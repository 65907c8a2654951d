// The part of a linked worktree's git state that lies outside the workspace (gitrepository-layout).
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace envhost::guest {

class LinkedWorktree {
 public:
  // Empty unless the workspace's .git file names a folder that names this workspace in turn. A
  // command can write that file, and must not lead a restore into any other folder with it.
  static std::optional<LinkedWorktree> of(const std::string& workspace);

  // The absolute path of the folder with its HEAD and index.
  [[nodiscard]] const std::string& folder() const { return folder_; }

  // Lines as in packed-refs, for the repository's branches and then its stashes, oldest first. A
  // stash's name is "refs/stash" and its line of the stash's log, from its own commit on.
  [[nodiscard]] std::string branches() const;
  // Takes the orders that worktree_branch_file describes, and adds each stash to the ones that are
  // there.
  void set_branches(std::string_view lines) const;

 private:
  explicit LinkedWorktree(std::string folder) : folder_{std::move(folder)} {}

  [[nodiscard]] std::string repository() const { return folder_ + "/../.."; }
  void check_objects(std::vector<std::string> ids) const;
  void replace_file(std::string_view name, const std::string& text) const;
  void add_stashes(std::vector<std::string> stashes) const;

  std::string folder_;
};

}  // namespace envhost::guest
