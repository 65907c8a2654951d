#include "paths/ignore_line.hpp"

namespace envhost::paths {

std::optional<IgnoreLine> IgnoreLine::parse(std::string_view line) {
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

}  // namespace envhost::paths
