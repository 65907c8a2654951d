// The workspace as one call may see it: without the paths that its context denies.
#pragma once

#include <dirent.h>

#include "guest/files/tree_walker.hpp"
#include "guest/files/workspace.hpp"

namespace envhost::guest {

class WorkspaceView {
 public:
  // `denied` is null if nothing is.
  WorkspaceView(Workspace& whole, const paths::DeniedPaths* denied)
      : whole_{whole}, denied_{denied} {}

  [[nodiscard]] const std::string& path() const { return whole_.path(); }
  [[nodiscard]] std::string working_directory() const { return whole_.working_directory(); }
  void set_working_directory(std::string path) { whole_.set_working_directory(std::move(path)); }
  [[nodiscard]] std::string shown(const std::string& path) const { return whole_.shown(path); }
  // For checkpoints, which hold denied files too.
  [[nodiscard]] Fd open_top() const { return whole_.open_top(); }

  [[nodiscard]] Location find(const std::string& path, Resolution how = {}) const {
    how.denied = denied_;
    return whole_.find(path, how);
  }

  [[nodiscard]] OpenFolder find_directory(const std::string& path) const {
    return whole_.find_directory(path, {.denied = denied_});
  }

  // For a walk that starts at the absolute path `top` and enters no folder that is hidden.
  [[nodiscard]] bool hides(const std::string& top, const TreeWalker::Entry& entry) const {
    return denied_ != nullptr &&
           denied_->hides_entry(join_path(top, entry.path), may_be_folder(entry.type));
  }

  // Throws if anything inside `folder` would be denied if that stood at the absolute `path`.
  void check_contents(const Location& folder, const std::string& path,
                      const std::string& subject) const;

  // A rule for folders also holds for a link in a folder's place.
  static bool may_be_folder(unsigned char type) { return type == DT_DIR || type == DT_LNK; }

 private:
  Workspace& whole_;
  const paths::DeniedPaths* denied_;
};

}  // namespace envhost::guest
