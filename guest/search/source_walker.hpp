// The files and links of a tree that a search looks at, in name order.
#pragma once

#include <envhost/operations/search.hpp>

#include "guest/files/tree_walker.hpp"
#include "guest/search/ignore_rules.hpp"
#include "guest/session.hpp"

namespace envhost::guest {

class SourceWalker {
 public:
  // What the request's path names is searched even if it is ignored, and it may be one file.
  SourceWalker(const SearchScope& request, const std::optional<std::string>& glob,
               const Scope& scope);

  std::optional<TreeWalker::Entry> next();
  [[nodiscard]] std::string shown(const TreeWalker::Entry& entry) const;

 private:
  void load_rules_above();
  [[nodiscard]] IgnoreRules rules_in(const IgnoreRules& outer, int folder,
                                     const std::string& path) const;

  const Scope& scope_;
  bool obeys_rules_;
  std::optional<paths::GlobSet> glob_;
  std::string top_path_;
  std::string top_from_workspace_;
  std::optional<TreeWalker> tree_;
  std::optional<TreeWalker::Entry> only_file_;
  std::vector<IgnoreRules> rules_;  // by depth
};

}  // namespace envhost::guest
