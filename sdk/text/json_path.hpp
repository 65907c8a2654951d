// Reading a server's answers, where any part may be missing or null.
#pragma once

#include <envhost/document.hpp>
#include <initializer_list>

namespace envhost {

using Keys = std::initializer_list<std::string_view>;

// Follows `keys` down nested objects. Returns null if one is missing.
inline const json::value& value_at(const json::value& tree, Keys keys) {
  static const json::value missing;
  const json::value* value = &tree;
  for (const std::string_view key : keys) {
    value = value->is_object() ? value->get_object().if_contains(key) : nullptr;
    if (value == nullptr) {
      return missing;
    }
  }
  return *value;
}

inline std::string string_at(const json::value& tree, Keys keys) {
  const json::string* text = value_at(tree, keys).if_string();
  return text != nullptr ? std::string{*text} : std::string{};
}

inline std::int64_t number_at(const json::value& tree, Keys keys) {
  const std::int64_t* number = value_at(tree, keys).if_int64();
  return number != nullptr ? *number : 0;
}

inline bool flag_at(const json::value& tree, Keys keys) { return value_at(tree, keys) == true; }

inline const json::array& items_at(const json::value& tree, Keys keys) {
  static const json::array none;
  const json::array* items = value_at(tree, keys).if_array();
  return items != nullptr ? *items : none;
}

inline const json::object& members_at(const json::value& tree, Keys keys) {
  static const json::object none;
  const json::object* members = value_at(tree, keys).if_object();
  return members != nullptr ? *members : none;
}

// Returns null if the text is not JSON.
inline json::value parse_or_null(std::string_view text) {
  boost::system::error_code ignored;
  json::parse_options options;
  options.max_depth = max_json_depth;
  options.allow_invalid_utf8 = true;
  return json::parse(text, ignored, {}, options);
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace envhost
