// One line of a .gitignore.
#pragma once

#include <optional>
#include <string>

namespace envhost::paths {

struct IgnoreLine {
  std::string pattern;  // without its ! and the space at its end
  bool negated;
  bool folders_only;

  // Empty for a blank line or a comment.
  static std::optional<IgnoreLine> parse(std::string_view line) {
    if (line.ends_with('\r')) {
      line.remove_suffix(1);
    }
    std::size_t end = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const bool is_escape = line[at] == '\\';
      at += is_escape ? 1 : 0;
      end = is_escape || line[at] != ' ' ? at + 1 : end;
    }
    line = line.substr(0, end);
    if (line.empty() || line.starts_with('#')) {
      return {};
    }
    const bool negated = line.starts_with('!');
    line.remove_prefix(negated ? 1 : 0);
    return IgnoreLine{std::string{line}, negated, line.ends_with('/')};
  }
};

}  // namespace envhost::paths
