#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace envhost {

// Returns a host's name in lower case, with no dot at its end. Returns nothing for any text that a
// resolver might read otherwise than a rule does, such as one with a zero byte, or "127.1".
inline std::optional<std::string> host_name(std::string_view text) {
  text.remove_suffix(text.ends_with('.') ? 1 : 0);
  std::string name;
  std::size_t label = 0;  // where the last one starts
  for (const char letter : text) {
    const char lower = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
    if (lower == '.' && name.size() > label) {
      label = name.size() + 1;
    } else if (((lower < 'a' || lower > 'z') && (lower < '0' || lower > '9') && lower != '-' &&
                lower != '_') ||
               name.size() - label == 63) {
      return {};
    }
    name += lower;
  }
  const bool ends_in_number = name.find_first_not_of("0123456789", label) == std::string::npos ||
                              name.substr(label, 2) == "0x";
  return ends_in_number || name.size() > 253 ? std::nullopt : std::optional{name};
}

}  // namespace envhost
