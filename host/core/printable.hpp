// Text from a workspace, made safe to show on a terminal.
#pragma once

#include <envhost/utf8.hpp>

namespace envhost::host {

// Writes control characters, and bytes that are not UTF-8, as \xNN. Those in `kept` stay.
inline std::string printable(std::string_view text, std::string_view kept = "") {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string safe;
  while (!text.empty()) {
    const utf8::Sequence sequence = utf8::first_sequence(text);
    const std::string_view character = text.substr(0, sequence.whole() ? sequence.wanted : 1);
    const bool control = character < " " || (character >= "\x7F" && character < "\xC2\xA0");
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
