// Holds settings and arguments to a JSON Schema. No keyword is silently ignored, since a plugin
// would then trust input that nobody checked: validate enforces it, or check_schema refuses it.
#pragma once

#include <envhost/document.hpp>
#include <optional>
#include <string>

#include "host/core/key_path.hpp"
#include "host/core/spelling.hpp"

namespace envhost::host {

// It never quotes a value, which may be a secret.
struct Violation {
  KeyPath path;               // of the value that `problem` is about
  std::string problem;        // `must be a string`, `has no key "imgae"; did you mean "image"?`
  std::string unknown_key{};  // when that is the problem
};

// Finds the first mistake. On the way it drops nulls given for optional keys and turns 5.0 into 5
// where an integer is wanted, since models and JavaScript clients write both.
std::optional<Violation> validate(json::value& value, const json::object& schema);

// Throws unless validate can enforce all of the schema. `name` stands for it in the message.
void check_schema(const json::object& schema, const std::string& name);

// The object under a key; empty if there is none.
const json::object& object_at(const json::object& object, std::string_view key);

Names keys_of(const json::object& object);

}  // namespace envhost::host
