// Where callers' paths lead.
#pragma once

#include <memory>
#include <mutex>

#include "guest/accounts.hpp"
#include "guest/files/path_walk.hpp"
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
  // Makes the folder, for that user, if it is missing.
  Workspace(const wire::Configure& configuration, User owner);

  // Absolute and free of links.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string working_directory() const;
  void set_working_directory(std::string path);

  [[nodiscard]] Location find(const std::string& path, const Resolution& how = {}) const;
  // Open for listing.
  [[nodiscard]] OpenFolder find_directory(const std::string& path, const Resolution& how) const;
  // The workspace itself, whatever the working directory is.
  [[nodiscard]] Fd open_top() const;

  // How results name an absolute path: from the working directory, if it lies beneath that.
  [[nodiscard]] std::string shown(const std::string& path) const;

  // Compiled once, for as long as calls bring the same lines.
  std::shared_ptr<const paths::DeniedPaths> denied_by(const std::vector<std::string>& lines);

 private:
  [[nodiscard]] std::string translated(const std::string& path) const;
  void make(const std::string& path) const;
  [[nodiscard]] Fd open_boundary() const;

  User owner_;
  std::string path_;
  std::string boundary_;
  StringMap aliases_;
  mutable std::mutex mutex_;
  std::string working_directory_;
  std::vector<std::string> denied_lines_;
  std::shared_ptr<const paths::DeniedPaths> denied_;
};

}  // namespace envhost::guest
