// Lists the files and links of a tree that a search looks at, in name order.
#pragma once

#include <envhost/operations/search.hpp>

#include "guest/search/repository.hpp"
#include "guest/session.hpp"
#include "paths/glob.hpp"

namespace envhost::guest {

class SourceWalker {
 public:
  // The request's own path is searched even if it is ignored, and may name a single file.
  SourceWalker(const SearchScope& request, const std::optional<std::string>& glob,
               const Scope& scope);

  std::optional<TreeWalker::Entry> next();

  [[nodiscard]] bool is_of_one_file() const { return !tree_; }
  [[nodiscard]] std::string shown(const TreeWalker::Entry& entry) const {
    return scope_.workspace().shown(join_path(top_path_, entry.path));
  }

 private:
  // What decides about the entries of one folder.
  struct Level {
    IgnoreRules rules;
    std::shared_ptr<TrackedFiles> tracked;  // null outside a repository
    bool is_ignored = false;                // it was entered only for its tracked files
  };

  Level level_above_top();
  [[nodiscard]] Level level_in(Level outer, int folder, const std::string& path) const;

  const Scope& scope_;
  bool obeys_rules_;
  std::optional<paths::GlobSet> glob_;
  std::string top_path_;
  std::string top_from_workspace_;
  std::optional<TreeWalker> tree_;
  std::optional<TreeWalker::Entry> only_file_;
  std::vector<Level> levels_;  // by depth
};

}  // namespace envhost::guest
