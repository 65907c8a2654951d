#pragma once

#include <string>
#include <string_view>

namespace envhost {

// Quotes any text as one shell word.
inline std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? R"('\'')" : std::string{letter};
  }
  return word + '\'';
}

}  // namespace envhost
