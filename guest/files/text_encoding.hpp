// A text file's bytes as UTF-8, and back again with no byte changed.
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

DecodedText decode_text(std::string bytes);
// Throws if the encoding lacks one of the characters.
std::string encode_text(std::string text, TextEncoding encoding);

}  // namespace envhost::guest
