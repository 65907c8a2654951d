// Keeps the paths that a call's context denies out of its answer. The store holds them all the
// same.
#pragma once

#include "history/remote_workspace.hpp"
#include "history/tree_diff.hpp"
#include "paths/denied_paths.hpp"

namespace envhost::checkpoint {

class Concealment {
 public:
  Concealment() = default;  // hides nothing
  explicit Concealment(const RemoteWorkspace& workspace);

  // Throws permission_denied if a chosen path is denied.
  void check(const PathFilter& filter) const;

  [[nodiscard]] TreeDiff visible(TreeDiff diff) const;
  [[nodiscard]] std::vector<NotCaptured> visible(std::vector<NotCaptured> listed) const;
  // A summary or an error, or a stand-in if it seems to name a denied path.
  [[nodiscard]] std::string visible_text(std::string text) const;

 private:
  [[nodiscard]] bool hides(const std::string& path, bool is_folder) const;

  std::string top_ = "/workspace/";  // any will do, unless a rule is absolute
  std::optional<paths::DeniedPaths> denied_;
};

}  // namespace envhost::checkpoint
