#include "guest/snapshot/capture_rules.hpp"

#include <dirent.h>

#include "guest/files/tree_walker.hpp"

namespace envhost::guest {
namespace {

constexpr std::int64_t largest_ignored_file = limits::mib;
constexpr int most_ignored_files = 200;
constexpr std::int64_t largest_ignored_folder = 5 * limits::mib;

IgnoreRules rules_of(const std::vector<std::string>& patterns) {
  std::string lines;
  for (const std::string& pattern : patterns) {
    lines += pattern + '\n';
  }
  return IgnoreRules{}.with(lines, "");
}

}  // namespace

CaptureRules::CaptureRules(const ScanWorkspace& request)
    : include_{rules_of(request.include)},
      exclude_{rules_of(request.exclude)},
      max_file_size_{request.max_file_size} {}

NodeState CaptureRules::judge(const TrackedFolder& folder, const std::string& path,
                              const struct stat& status, const NodeState& known,
                              Standing& standing) const {
  const bool is_folder = S_ISDIR(status.st_mode);
  if (path == ".git" || path.ends_with("/.git")) {
    return NodeState::skipped(SkipReason::git);
  }
  if (exclude_.ignores(path, is_folder)) {
    return NodeState::skipped(SkipReason::excluded);
  }
  if (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
    return NodeState::skipped(SkipReason::special);
  }
  if (++standing.depth > max_snapshot_depth) {
    return NodeState::skipped(SkipReason::too_deep);
  }
  if (S_ISREG(status.st_mode) && status.st_size > max_file_size_) {
    return NodeState::skipped(SkipReason::too_large);
  }
  const bool in_ignored_folder = standing.ignored;
  standing.ignored = standing.ignored || folder.rules.ignores(path, is_folder);
  standing.included = standing.included || include_.ignores(path, is_folder);
  const bool is_large = !is_folder && !in_ignored_folder && status.st_size > largest_ignored_file;
  // A captured path stays captured, so that no change to a .gitignore can make it unrecoverable.
  if (standing.ignored && !standing.included && !known.is_captured() &&
      (standing.crowded || is_large)) {
    return NodeState::skipped(SkipReason::ignored);
  }
  if (S_ISLNK(status.st_mode)) {
    return {.kind = NodeKind::link, .ignored = standing.ignored};
  }
  return {.kind = is_folder ? NodeKind::folder : NodeKind::file,
          .ignored = standing.ignored,
          .mode = static_cast<std::uint16_t>(status.st_mode & ALLPERMS)};
}

bool is_crowded(int parent, const std::string& name) {
  Fd top = open_directory(parent, name);
  if (!top) {
    return false;
  }
  TreeWalker walker{std::move(top)};
  int files = 0;
  int folders = 0;
  std::int64_t bytes = 0;
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    if (entry->name == ".git") {
      continue;
    }
    if (entry->type == DT_DIR) {
      ++folders;
      walker.enter(*entry);
    } else if (const std::optional<struct stat> status =
                   stat_at(entry->parent->get(), entry->name)) {
      ++files;
      bytes += status->st_size;
    }
    if (files > most_ignored_files || folders > most_ignored_files ||
        bytes > largest_ignored_folder) {
      return true;
    }
  }
  return false;
}

}  // namespace envhost::guest
