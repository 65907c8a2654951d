// Resolves a path one descriptor at a time, and refuses one that ends outside a boundary folder.
//
// Being inside is decided by the identity of the folders passed through, never by comparing
// strings, so links, "..", and other names for the boundary all come out right. The kernel's
// RESOLVE_BENEATH would also refuse absolute links that point inside, which real trees have.
#pragma once

#include <envhost/fd.hpp>
#include <functional>

#include "paths/denied_paths.hpp"

namespace envhost::guest {

// A name in an open folder; nothing need exist under it. The boundary itself is "." in itself.
struct Location {
  Fd parent;
  std::string name;
  std::string path;  // absolute, with no link in its folders
};

struct ResolveOptions {
  bool follow_last_link = true;
  bool make_parents = false;
  // The remaining options matter only where paths are denied.
  bool becomes_folder = false;
  const paths::DeniedPaths* denied = nullptr;
  // Gets the absolute path that the walk will end at, before a folder is made. It may throw.
  std::function<void(const std::string&)> before_making{};
};

// A relative path starts at the boundary. `shown` names the path in errors.
Location resolve_beneath(Fd boundary, const std::string& boundary_path, std::string_view path,
                         const ResolveOptions& how, const std::string& shown);

}  // namespace envhost::guest
