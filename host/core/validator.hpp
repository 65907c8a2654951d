// The part of JSON Schema that settings and arguments are held to: type, properties, required,
// additionalProperties, items, enum, minimum and maximum. Other keywords are ignored.
#pragma once

#include <envhost/document.hpp>
#include <optional>
#include <string>

#include "core/key_path.hpp"
#include "core/spelling.hpp"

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

// The object under a key; empty if there is none.
const json::object& object_at(const json::object& object, std::string_view key);

Names keys_of(const json::object& object);

}  // namespace envhost::host
