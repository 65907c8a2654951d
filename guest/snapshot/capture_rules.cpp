#include "guest/snapshot/capture_rules.hpp"

#include "lib/trees/directory.hpp"
#include "wire/cache_names.hpp"

namespace envhost::guest {
namespace {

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
      caches_{rules_of(request.caches)},
      max_file_size_{request.max_file_size} {}

NodeState CaptureRules::judge(const TrackedFolder& folder, const std::string& path,
                              const struct stat& status, Inherited& inherited,
                              bool is_tracked) const {
  const bool is_folder = S_ISDIR(status.st_mode);
  const std::string_view name = std::string_view{path}.substr(path.rfind('/') + 1);
  // Half of a repository is of no use, so a pattern applies to all of it or none.
  const bool follows_patterns = !inherited.in_git && !inherited.in_machine;
  inherited.in_git = inherited.in_git || name == ".git" || name == worktree_folder;
  inherited.included =
      !inherited.in_machine && (inherited.included || include_.ignores(path, is_folder));
  inherited.in_cache =
      inherited.in_cache || (is_folder && (follows_patterns || inherited.in_machine) &&
                             !inherited.included && wire::is_cache_name(name));
  if ((inherited.in_cache && !is_tracked) ||
      (is_folder && follows_patterns && caches_.ignores(path, true))) {
    return NodeState::skipped(SkipReason::cache);
  }
  if (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
    return NodeState::skipped(SkipReason::special);
  }
  if (follows_patterns && exclude_.ignores(path, is_folder)) {
    return NodeState::skipped(SkipReason::excluded);
  }
  if (++inherited.depth > max_snapshot_depth) {
    return NodeState::skipped(SkipReason::too_deep);
  }
  if (S_ISREG(status.st_mode) && status.st_size > max_file_size_) {
    return NodeState::skipped(SkipReason::too_large);
  }
  const bool ignored =
      !inherited.ignored && !inherited.in_git && folder.rules.ignores(path, is_folder);
  inherited.ignored = inherited.ignored || ignored;
  if (S_ISLNK(status.st_mode)) {
    return {.kind = NodeKind::link, .ignored = ignored};
  }
  return {.kind = is_folder ? NodeKind::folder : NodeKind::file,
          .ignored = ignored,
          .mode = static_cast<std::uint16_t>(status.st_mode & ALLPERMS)};
}

bool is_tagged_as_cache(int folder) {
  constexpr std::string_view signature = "Signature: 8a477f597d28d172789f06886806bc55";
  const Fd tag{::openat(folder, "CACHEDIR.TAG", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  std::array<char, signature.size()> start{};
  return tag && ::pread(tag.get(), start.data(), start.size(), 0) == std::ssize(start) &&
         std::ranges::equal(start, signature);
}

bool may_track_files_in(const std::string& index, const std::string& folder) {
  const Fd file{::open(index.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  const std::string bytes = file ? read_all(file.get(), 256 * limits::mib) : "";
  // Version 4 leaves out the start of each path.
  return (bytes.size() > 7 && bytes[7] >= 4) || bytes.find(folder + '/') != std::string::npos;
}

bool holds_environment(int folder, bool looks_deeper) {
  if (stat_at(folder, "pyvenv.cfg") || stat_at(folder, "conda-meta")) {
    return true;
  }
  const Fd listed = looks_deeper ? open_directory(folder, ".") : Fd{};
  return listed &&
         std::ranges::any_of(read_directory(listed.get()), [&](const DirectoryEntry& entry) {
           return entry.type == DT_DIR &&
                  holds_environment(open_directory(folder, entry.name).get(), false);
         });
}

// A sandbox mounts some of the workspace's own folders on themselves, to keep them in place.
bool is_foreign_mount(int parent, std::string_view path, int folder) {
  if (!is_mount_point(folder) || is_in_git(path) || path == machine_folder) {
    return false;
  }
  const Fd listed = open_directory(parent, ".");
  const std::optional<struct stat> above = stat_at(parent, ".");
  const std::optional<struct stat> own = stat_at(folder, ".");
  if (!listed || !above || !own || above->st_dev != own->st_dev) {
    return true;
  }
  return std::ranges::none_of(read_directory(listed.get()), [&](const DirectoryEntry& entry) {
    return entry.inode == own->st_ino && entry.name == last_name(path);
  });
}

}  // namespace envhost::guest
