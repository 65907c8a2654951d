// The git state of a linked worktree, a submodule or a subfolder, which lies outside the workspace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "paths/outer_repository.hpp"

namespace envhost::guest {

class OuterGit {
 public:
  static std::optional<OuterGit> of(const std::string& workspace);

  // False for a folder that only happens to lie in a repository, which tracks nothing of it.
  [[nodiscard]] bool is_about(const std::string& workspace) const;
  // The absolute path of the folder with its HEAD and index.
  [[nodiscard]] const std::string& folder() const { return place_.own.native(); }
  // Whether a path in that folder belongs to this checkout, and not to the whole repository.
  [[nodiscard]] bool covers(std::string_view path) const;

  // Lines as in packed-refs, for the repository's branches and then its stashes, oldest first. A
  // stash's name is "refs/stash" and its line of the stash's log, from its own commit on.
  [[nodiscard]] std::string branches() const;
  // Takes the orders that worktree_branch_file describes, and adds each stash to the ones that are
  // there.
  void set_branches(std::string_view lines) const;

 private:
  explicit OuterGit(OuterRepository place) : place_{std::move(place)} {}

  [[nodiscard]] std::string repository() const { return place_.common; }
  void check_objects(std::vector<std::string> ids) const;
  void replace_file(std::string_view name, const std::string& text) const;
  void add_stashes(std::vector<std::string> stashes) const;

  OuterRepository place_;
};

}  // namespace envhost::guest
