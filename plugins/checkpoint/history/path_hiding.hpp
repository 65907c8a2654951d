// Keeps the paths that a call's context denies out of its answer. The store holds them all the
// same.
#pragma once

#include "history/remote_workspace.hpp"
#include "paths/denied_paths.hpp"
#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

class PathHiding {
 public:
  PathHiding() = default;  // hides nothing
  explicit PathHiding(const RemoteWorkspace& workspace);

  // Throws permission_denied if a chosen path is denied.
  void check(const PathFilter& filter) const;

  [[nodiscard]] bool hides(const Difference& leaf) const;
  [[nodiscard]] std::vector<std::string> visible(std::vector<std::string> paths) const;
  [[nodiscard]] std::vector<NotCaptured> visible(std::vector<NotCaptured> listed) const;
  // A summary or an error, or a stand-in if it seems to name a denied path.
  [[nodiscard]] std::string visible_text(std::string text) const;

 private:
  [[nodiscard]] std::string absolute(const std::string& path) const;
  [[nodiscard]] bool hides(const std::string& path, bool is_folder) const;

  std::string top_ = "/workspace/";  // any will do, unless a rule is absolute
  std::optional<paths::DeniedPaths> denied_;
};

}  // namespace envhost::checkpoint
