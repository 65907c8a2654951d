// What a checkpoint holds and what it only names. docs/checkpoints.md gives the rules in words.
#pragma once

#include <sys/stat.h>

#include <envhost/operations/snapshots.hpp>

#include "guest/snapshot/tracked_tree.hpp"

namespace envhost::guest {

// What an entry inherits from the folders above it.
struct Standing {
  bool included = false;
  bool ignored = false;
  bool crowded = false;
  std::size_t depth = 0;
};

class CaptureRules {
 public:
  explicit CaptureRules(const ScanWorkspace& request);

  [[nodiscard]] std::int64_t max_file_size() const { return max_file_size_; }

  // Decides on an entry of `folder`, from the standing of that folder, which becomes the entry's.
  // `known` is what was last reported of it.
  [[nodiscard]] NodeState judge(const TrackedFolder& folder, const std::string& path,
                                const struct stat& status, const NodeState& known,
                                Standing& standing) const;

 private:
  IgnoreRules include_;
  IgnoreRules exclude_;
  std::int64_t max_file_size_;
};

// Whether an ignored folder holds too much to be worth capturing, as node_modules does.
bool is_crowded(int parent, const std::string& name);

}  // namespace envhost::guest
