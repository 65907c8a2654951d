// Where a value sits inside settings or arguments.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envhost::host {

// Keys from the top down. An array's item is a key like "[2]".
using KeyPath = std::vector<std::string>;

inline std::string item_key(std::size_t index) { return '[' + std::to_string(index) + ']'; }

inline KeyPath operator/(KeyPath path, std::string_view key) {
  path.emplace_back(key);
  return path;
}

// "local.read_only[2]"
inline std::string dotted(const KeyPath& path) {
  std::string text;
  for (const std::string& key : path) {
    text += text.empty() || key.starts_with('[') ? key : '.' + key;
  }
  return text;
}

}  // namespace envhost::host
