// Validates settings and arguments against a JSON Schema. No keyword is silently ignored, since a
// plugin would then trust input that nobody checked: either validate enforces a keyword, or
// check_schema refuses the schema.
#pragma once

#include <envhost/document.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/spelling.hpp"

namespace envhost::host {

// The keys that lead to a value in settings or arguments. An array item's key is like "[2]".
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

// A violation never quotes the value, which may be a secret.
struct Violation {
  KeyPath path;               // of the value that `problem` is about
  std::string problem;        // `must be a string`, `has no key "imgae"; did you mean "image"?`
  std::string unknown_key{};  // set if the problem is an unknown key
};

// Finds the first violation. It also drops nulls given for optional keys and turns 5.0 into 5 where
// an integer is wanted, since models and JavaScript clients write both.
std::optional<Violation> validate(json::value& value, const json::object& schema);

// Throws unless validate can enforce all of the schema. `name` stands for it in the message.
void check_schema(const json::object& schema, const std::string& name);

// The object under a key; empty if there is none.
inline const json::object& object_at(const json::object& object, std::string_view key) {
  static const json::object none;
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_object() ? value->get_object() : none;
}

bool is_required(const json::object& schema, std::string_view key);
Names keys_of(const json::object& object);

}  // namespace envhost::host
