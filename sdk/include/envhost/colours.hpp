// Finds the escape sequences that colour text. A terminal hides them, so a secret with one inside,
// as grep --color prints it, still reads as that secret.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace envhost {

struct Uncoloured {
  std::string text;
  std::vector<std::size_t> offsets;  // where each of its bytes was
};

// Drops each sequence that starts with ESC [ and ends with m or K, and one that is cut off.
inline Uncoloured without_colours(std::string_view text) {
  Uncoloured plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) == "\x1B[" || text.substr(at) == "\x1B") {
      const std::size_t end = std::min(text.size(), text.find_first_not_of("0123456789;:", at + 2));
      if (end == text.size() || text[end] == 'm' || text[end] == 'K') {
        at = end;
        continue;
      }
    }
    plain.text += text[at];
    plain.offsets.push_back(at);
  }
  return plain;
}

}  // namespace envhost
