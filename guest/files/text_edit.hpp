// Exact replacement in a text, whatever its line endings.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace envhost::guest {

inline constexpr std::size_t max_edited_bytes = std::size_t{64} << 20U;

struct Edited {
  std::string text;
  std::int64_t replacements = 0;
};

// A line break in `search` matches LF and CRLF alike, and those in `replace` take the form used
// where it goes. A `search` with a CR in it is taken byte for byte first.
// Throws no_match and ambiguous_match.
Edited edit_text(std::string_view text, std::string_view search, std::string_view replace,
                 bool replace_all);

}  // namespace envhost::guest
