#include "guest/search/source_walker.hpp"

#include <dirent.h>

#include <filesystem>

namespace envhost::guest {

SourceWalker::SourceWalker(const SearchScope& request, const std::optional<std::string>& glob,
                           const Scope& scope)
    : scope_{scope}, obeys_rules_{!request.include_ignored} {
  Location top = scope.workspace().find(request.path);
  top_path_ = top.path;
  if (glob) {
    // Models often give the whole path.
    const std::string prefix = join_path(top_path_, "");
    glob_.emplace(glob->starts_with(prefix) ? glob->substr(prefix.size() - 1) : *glob);
  }
  if (Fd folder = open_directory(top.parent.get(), top.name)) {
    load_rules_above();
    rules_[0] = rules_in(rules_[0], folder.get(), top_from_workspace_);
    tree_.emplace(std::move(folder));
  } else if (errno == ENOTDIR) {
    top_path_ = std::filesystem::path{top_path_}.parent_path();
    only_file_ = {{top.name, DT_REG}, std::make_shared<const Fd>(std::move(top.parent)), top.name};
  } else {
    throw system_failure("cannot search " + in_quotes(request.path));
  }
}

void SourceWalker::load_rules_above() {
  rules_.emplace_back();
  const std::string prefix = join_path(scope_.workspace().path(), "");
  if (!obeys_rules_ || !top_path_.starts_with(prefix)) {
    return;
  }
  Fd folder = scope_.workspace().find_directory(prefix).fd;
  for (const auto& name : std::filesystem::path{top_path_.substr(prefix.size())}) {
    rules_[0] = rules_in(rules_[0], folder.get(), top_from_workspace_);
    folder = open_directory(folder.get(), name);
    top_from_workspace_ = join_path(top_from_workspace_, name.native());
  }
}

IgnoreRules SourceWalker::rules_in(const IgnoreRules& outer, int folder,
                                   const std::string& path) const {
  if (!obeys_rules_) {
    return outer;
  }
  // A repository starts afresh, with its private list of exclusions.
  if (stat_at(folder, ".git")) {
    const Fd info = open_directory(open_directory(folder, ".git").get(), "info");
    return IgnoreRules{}.within(info.get(), path, "exclude").within(folder, path);
  }
  return outer.within(folder, path);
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
    rules_.resize(entry->depth + 1);
    if (rules_.back().ignores(path, is_folder) || scope_.workspace().hides(top_path_, *entry)) {
      continue;
    }
    if (!is_folder) {
      return entry;
    }
    scope_.call.throw_if_cancelled();
    if (const Fd* folder = tree_->enter(*entry)) {
      rules_.push_back(rules_in(rules_.back(), folder->get(), path));
    }
  }
  return {};
}

std::string SourceWalker::shown(const TreeWalker::Entry& entry) const {
  return scope_.workspace().shown(join_path(top_path_, entry.path));
}

}  // namespace envhost::guest
