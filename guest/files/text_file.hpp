// Exact replacement in a text file, which keeps the file's encoding and line endings.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace envhost::guest {

enum class TextEncoding : std::uint8_t {
  utf8,  // also with stray bytes in it, which pass through
  latin1,
  utf16_little,
  utf16_big,
};

// UTF-16 is known by its byte-order mark, and two bytes are enough to tell.
bool has_utf16_mark(std::string_view bytes);

struct DecodedText {
  TextEncoding encoding;
  std::string text;  // without UTF-16's byte-order mark
};

// Converts a file's bytes to UTF-8, in a way that encode_text reverses byte for byte.
DecodedText decode_text(std::string bytes);
// Throws if the encoding lacks one of the characters.
std::string encode_text(std::string text, TextEncoding encoding);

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
