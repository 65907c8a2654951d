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
  static std::optional<IgnoreLine> parse(std::string_view line) {
    if (line.ends_with('\r')) {
      line.remove_suffix(1);
    }
    while (line.ends_with(' ') && !line.ends_with("\\ ")) {
      line.remove_suffix(1);
    }
    if (line.empty() || line.starts_with('#')) {
      return {};
    }
    const bool negated = line.starts_with('!');
    line.remove_prefix(negated ? 1 : 0);
    return IgnoreLine{std::string{line}, Glob{line}, negated, line.ends_with('/')};
  }

  [[nodiscard]] bool matches(std::string_view path, bool is_folder) const {
    return (is_folder || !folders_only) && glob.matches(path);
  }
};

}  // namespace envhost::paths
