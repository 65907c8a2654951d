// One line of a .gitignore.
#pragma once

#include <optional>

#include "paths/glob.hpp"

namespace envhost::paths {

struct IgnoreLine {
  std::string pattern;  // without its ! and the space at its end
  Glob glob;
  bool negated;
  bool folders_only;

  // Empty for a blank line or a comment.
  static std::optional<IgnoreLine> parse(std::string_view line);

  [[nodiscard]] bool matches(std::string_view path, bool is_folder) const {
    return (is_folder || !folders_only) && glob.matches(path);
  }
};

}  // namespace envhost::paths
