// Tells which paths confined commands can change. The host must not follow or run any of those.
#pragma once

#include <envhost/fields.hpp>
#include <set>

namespace envhost::local {

// Maps the real location of each link that an absolute path leads through to its final target.
StringMap links_along(const std::string& path);

struct Writable {
  std::set<std::string> folders;  // these have no links in them

  // For a path whose parent has no links in it.
  [[nodiscard]] bool can_replace(const std::string& path) const;
  // Whether commands can change what an absolute path leads to.
  [[nodiscard]] bool can_redirect(const std::string& path) const;
  // The folders of the PATH, without those such as a virtual environment's in the workspace.
  [[nodiscard]] std::vector<std::string> safe_path() const;
  // Empty if those folders have no such program.
  [[nodiscard]] std::string safe_program(const std::string& name) const;
};

}  // namespace envhost::local
