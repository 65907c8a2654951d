#pragma once

#include <string>
#include <string_view>

namespace envhost {

// One word of shell text, whatever it holds.
inline std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? R"('\'')" : std::string{letter};
  }
  return word + '\'';
}

}  // namespace envhost
