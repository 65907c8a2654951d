#pragma once

#include <filesystem>
#include <string_view>

namespace envhost {

// Resolves the links in the part of the path that exists, and drops a trailing slash.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code unreachable;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, unreachable);
  return ((unreachable ? path : real) / "").parent_path();
}

// Whether `path` is `folder` or beneath it, going by the text alone. Every path lies in "".
inline bool lies_in(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (folder.empty() || folder.ends_with('/') ||
                                      path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace envhost
