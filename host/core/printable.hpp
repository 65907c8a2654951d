// Text from a workspace, made safe to show on a terminal.
#pragma once

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <envhost/utf8.hpp>

namespace envhost::host {

// Whether the character makes a terminal show text in another order than it has (Unicode, annex 9).
inline bool reorders_text(std::string_view character) {
  constexpr std::array<std::pair<char32_t, char32_t>, 4> ranges{
      {{0x61C, 0x61C}, {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069}}};
  const std::u32string points = boost::locale::conv::utf_to_utf<char32_t>(std::string{character});
  return !points.empty() && std::ranges::any_of(ranges, [&](const auto& range) {
    return points[0] >= range.first && points[0] <= range.second;
  });
}

// Writes control characters, those that reorder text, and bytes that are not UTF-8, as \xNN. Those
// in `kept` stay.
inline std::string printable(std::string_view text, std::string_view kept = "") {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string safe;
  while (!text.empty()) {
    const utf8::Sequence sequence = utf8::first_sequence(text);
    const std::string_view character = text.substr(0, sequence.whole() ? sequence.wanted : 1);
    const bool control = character < " " || (character >= "\x7F" && character < "\xC2\xA0") ||
                         (character.size() > 1 && reorders_text(character));
    if ((sequence.whole() && !control) || kept.find(character) != std::string_view::npos) {
      safe += character;
    } else {
      for (const unsigned char byte : character) {
        safe += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
      }
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

}  // namespace envhost::host
