#include "guest/search/source_walker.hpp"

#include <filesystem>

namespace envhost::guest {

SourceWalker::SourceWalker(const SearchScope& request, const std::optional<std::string>& glob,
                           const Scope& scope)
    : scope_{scope}, obeys_rules_{!request.include_ignored} {
  Location top = scope.workspace().find(request.path);
  top_path_ = top.path;
  if (glob) {
    // Language models often give an absolute path as the glob.
    const std::string prefix = join_path(top_path_, "");
    glob_.emplace(glob->starts_with(prefix) ? glob->substr(prefix.size() - 1) : *glob);
  }
  if (Fd folder = open_directory(top.parent.get(), top.name)) {
    Level above = level_above_top();
    levels_.push_back(level_in(std::move(above), folder.get(), top_from_workspace_));
    tree_.emplace(std::move(folder));
  } else if (errno == ENOTDIR) {
    top_path_ = std::filesystem::path{top_path_}.parent_path();
    only_file_ = {{top.name, DT_REG}, std::make_shared<const Fd>(std::move(top.parent)), top.name};
  } else {
    throw system_failure("cannot search " + in_quotes(request.path));
  }
}

std::optional<TreeWalker::Entry> SourceWalker::next() {
  if (!tree_) {
    const bool wanted = only_file_ && (!glob_ || glob_->matches(only_file_->path));
    return wanted ? std::exchange(only_file_, std::nullopt) : std::nullopt;
  }
  while (std::optional<TreeWalker::Entry> entry = tree_->next()) {
    const bool is_folder = entry->type == DT_DIR;
    if (entry->name == ".git" || (!is_folder && glob_ && !glob_->matches(entry->path))) {
      continue;
    }
    const std::string path = join_path(top_from_workspace_, entry->path);
    levels_.resize(entry->depth + 1);
    const Level& level = levels_.back();
    const bool is_ignored = level.is_ignored || level.rules.ignores(path, is_folder);
    if ((is_ignored && !(level.tracked && level.tracked->holds(path, is_folder))) ||
        scope_.workspace().hides(top_path_, *entry)) {
      continue;
    }
    if (!is_folder) {
      return entry;
    }
    scope_.call.throw_if_cancelled();
    if (const Fd* folder = tree_->enter(*entry)) {
      levels_.push_back(level_in({level.rules, level.tracked, is_ignored}, folder->get(), path));
    }
  }
  return {};
}

// Goes down from the workspace to the top of the walk, and sets top_from_workspace_ on the way.
SourceWalker::Level SourceWalker::level_above_top() {
  const std::string prefix = join_path(scope_.workspace().path(), "");
  if (!obeys_rules_ || !join_path(top_path_, "").starts_with(prefix)) {
    return {};
  }
  Level level{scope_.session.outer_ignores, TrackedFiles::above(scope_.workspace().path())};
  if (top_path_.starts_with(prefix)) {
    Fd folder = scope_.workspace().find_directory(prefix).fd;
    for (const auto& name : std::filesystem::path{top_path_.substr(prefix.size())}) {
      level = level_in(std::move(level), folder.get(), top_from_workspace_);
      folder = open_directory(folder.get(), name);
      top_from_workspace_ = join_path(top_from_workspace_, name.native());
    }
  }
  return level;
}

SourceWalker::Level SourceWalker::level_in(Level outer, int folder, const std::string& path) const {
  if (!obeys_rules_) {
    return outer;
  }
  // A repository ignores the rules above it.
  if (stat_at(folder, ".git")) {
    outer = {outer.rules.cleared().with_excludes_of(folder, path),
             std::make_shared<TrackedFiles>(open_directory(folder, "."), join_path(path, "").size(),
                                            "")};
  }
  outer.rules = outer.rules.within(folder, path);
  return outer;
}

}  // namespace envhost::guest
