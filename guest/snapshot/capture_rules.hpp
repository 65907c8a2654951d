// What a checkpoint holds and what it only names. docs/reference/checkpoints.md has the rules.
#pragma once

#include <sys/stat.h>

#include <envhost/operations/snapshots.hpp>

#include "guest/snapshot/tracked_tree.hpp"

namespace envhost::guest {

// What an entry inherits from the folders above it.
struct Inherited {
  bool included = false;
  bool ignored = false;
  bool in_git = false;
  bool in_machine = false;
  bool in_cache = false;  // a folder with the name of a cache
  std::size_t depth = 0;
};

class CaptureRules {
 public:
  explicit CaptureRules(const ScanWorkspace& request);

  // Decides on an entry of `folder` by its name and status. `inherited` starts as the folder's, and
  // becomes the entry's. In a cache, only what `is_tracked` is captured.
  [[nodiscard]] NodeState judge(const TrackedFolder& folder, const std::string& path,
                                const struct stat& status, Inherited& inherited,
                                bool is_tracked = false) const;

 private:
  IgnoreRules include_;
  IgnoreRules exclude_;
  IgnoreRules caches_;
  std::int64_t max_file_size_;
};

// Whether the open folder has a CACHEDIR.TAG.
bool is_tagged_as_cache(int folder);
// Whether the git index in that file may have a path beneath the folder. It only searches the
// bytes.
bool may_track_files_in(const std::string& index, const std::string& folder);
// Whether the open folder is a virtual environment or, if `looks_deeper`, has one in it, as tox's
// does.
bool holds_environment(int folder, bool looks_deeper);

// Whether other files are mounted on the open folder, which has that path and lies in `parent`.
bool is_foreign_mount(int parent, std::string_view path, int folder);

}  // namespace envhost::guest
