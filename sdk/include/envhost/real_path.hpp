#pragma once

#include <filesystem>

namespace envhost {

// With links resolved as far as it exists, and no slash at the end.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code unreachable;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, unreachable);
  return ((unreachable ? path : real) / "").parent_path();
}

}  // namespace envhost
