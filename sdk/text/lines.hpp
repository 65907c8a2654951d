// Text as lines.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace envhost {

// What ends the lines of a whole text: LF, which covers CRLF, or CR in a text that has only that.
inline char line_end_of(std::string_view text) {
  constexpr auto none = std::string_view::npos;
  return text.find('\n') == none && text.find('\r') != none ? '\r' : '\n';
}

// Removes the first line from `text`, and returns it without `line_end`.
inline std::string_view take_line(std::string_view& text, char line_end = '\n') {
  const std::string_view line = text.substr(0, text.find(line_end));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

inline std::vector<std::string_view> lines_of(std::string_view text, char line_end = '\n') {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(take_line(text, line_end));
  }
  return lines;
}

inline std::string_view without_cr(std::string_view line) {
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

inline std::string_view without_utf8_mark(std::string_view text) {
  return text.substr(text.starts_with(utf8_mark) ? utf8_mark.size() : 0);
}

}  // namespace envhost
