// Resolves the paths that callers give: against the working directory, the aliases of host paths
// and the workspace's boundary.
#pragma once

#include <dirent.h>

#include <memory>
#include <mutex>

#include "guest/accounts.hpp"
#include "guest/files/path_walk.hpp"
#include "guest/files/tree_walker.hpp"
#include "wire/configure.hpp"

namespace envhost::guest {

struct OpenFolder {
  Fd fd;
  std::string path;
};

inline bool names_a_folder(std::string_view path) {
  return path.ends_with('/') || path.ends_with("/.");
}

class Workspace {
 public:
  // Makes the folder, owned by `owner`, if it is missing.
  Workspace(const wire::Configure& configuration, User owner);

  // Absolute and free of links.
  [[nodiscard]] const std::string& path() const { return path_; }
  // Whether checkpoints hold the rest of the machine too.
  [[nodiscard]] bool covers_machine() const { return covers_machine_; }
  [[nodiscard]] std::string working_directory() const;
  void set_working_directory(std::string path);

  [[nodiscard]] Location find(const std::string& path, const ResolveOptions& how = {}) const;
  // Opens the folder for listing.
  [[nodiscard]] OpenFolder find_directory(const std::string& path, const ResolveOptions& how) const;
  // The workspace itself, whatever the working directory is.
  [[nodiscard]] Fd open_top() const;

  // Returns a path as results show it: relative to the working directory, if it lies beneath that.
  [[nodiscard]] std::string shown(const std::string& path) const;

  // Compiles the deny rules, and reuses the result for as long as calls bring the same lines.
  std::shared_ptr<const paths::DeniedPaths> denied_by(const std::vector<std::string>& lines);

 private:
  [[nodiscard]] std::string translated(const std::string& path) const;
  void make(const std::string& path) const;
  [[nodiscard]] Fd open_boundary() const;

  User owner_;
  std::string path_;
  std::string boundary_;
  StringMap aliases_;
  bool covers_machine_;
  mutable std::mutex mutex_;
  std::string working_directory_;
  std::vector<std::string> denied_lines_;
  std::shared_ptr<const paths::DeniedPaths> denied_;
};

// The workspace as one call may see it: without the paths that its context denies.
class WorkspaceView {
 public:
  // `denied` is null if no path is denied.
  WorkspaceView(Workspace& whole, const paths::DeniedPaths* denied)
      : whole_{whole}, denied_{denied} {}

  [[nodiscard]] const std::string& path() const { return whole_.path(); }
  [[nodiscard]] bool covers_machine() const { return whole_.covers_machine(); }
  [[nodiscard]] std::string working_directory() const { return whole_.working_directory(); }
  void set_working_directory(std::string path) { whole_.set_working_directory(std::move(path)); }
  [[nodiscard]] std::string shown(const std::string& path) const { return whole_.shown(path); }
  // Ignores the deny rules, because checkpoints hold denied files too.
  [[nodiscard]] Fd open_top() const { return whole_.open_top(); }

  [[nodiscard]] Location find(const std::string& path, ResolveOptions how = {}) const {
    how.denied = denied_;
    return whole_.find(path, how);
  }

  [[nodiscard]] OpenFolder find_directory(const std::string& path) const {
    return whole_.find_directory(path, {.denied = denied_});
  }

  // Whether the entry is denied. The walk must start at the absolute path `top`, and enter no
  // hidden folder.
  [[nodiscard]] bool hides(const std::string& top, const TreeWalker::Entry& entry) const {
    return denied_ != nullptr &&
           denied_->hides_entry(join_path(top, entry.path), may_be_folder(entry.type));
  }

  // Throws if anything inside `folder` would be denied were the folder at the absolute `path`.
  void check_contents(const Location& folder, const std::string& path,
                      const std::string& subject) const;

  // A rule for folders also holds for a link in a folder's place.
  static bool may_be_folder(unsigned char type) { return type == DT_DIR || type == DT_LNK; }

 private:
  Workspace& whole_;
  const paths::DeniedPaths* denied_;
};

}  // namespace envhost::guest
