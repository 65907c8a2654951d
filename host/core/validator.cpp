#include "core/validator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <envhost/fields.hpp>
#include <span>

namespace envhost::host {
namespace {

using Verdict = std::optional<Violation>;

struct Type {
  std::string_view name;
  std::string_view in_words;
  bool (*admits)(json::value&);
};

bool admit_integer(json::value& value) {
  if (const double* number = value.if_double()) {
    if (std::trunc(*number) != *number || std::abs(*number) > double{max_json_integer}) {
      return false;
    }
    value = static_cast<std::int64_t>(*number);
  }
  return value.is_number();
}

constexpr std::array types{
    Type{"string", "a string", [](json::value& value) { return value.is_string(); }},
    Type{"integer", "a whole number", admit_integer},
    Type{"boolean", "true or false", [](json::value& value) { return value.is_bool(); }},
    Type{"object", "a table of keys and values",
         [](json::value& value) { return value.is_object(); }},
    Type{"array", "an array", [](json::value& value) { return value.is_array(); }},
    Type{"number", "a number", [](json::value& value) { return value.is_number(); }},
    Type{"null", "null", [](json::value& value) { return value.is_null(); }},
};

// A keyword's array, or its one value.
std::span<const json::value> values_at(const json::object& schema, std::string_view keyword) {
  const json::value* value = schema.if_contains(keyword);
  if (value == nullptr) {
    return {};
  }
  const json::array* many = value->if_array();
  return many != nullptr ? std::span{many->data(), many->size()} : std::span{value, 1};
}

bool is_text(const json::value& value, std::string_view text) {
  return value.is_string() && std::string_view{value.get_string()} == text;
}

Verdict check_type(json::value& value, const json::object& schema) {
  Names wanted;
  for (const json::value& name : values_at(schema, "type")) {
    const auto* type =
        std::ranges::find_if(types, [&](const Type& one) { return is_text(name, one.name); });
    if (type == types.end() || type->admits(value)) {
      return {};
    }
    wanted.emplace_back(type->in_words);
  }
  if (wanted.empty()) {
    return {};
  }
  return Violation{
      {}, "must be " + joined(wanted, " or ") + (value.is_string() ? ", not a string" : "")};
}

Verdict check_enum(json::value& value, const json::object& schema) {
  const auto choices = values_at(schema, "enum");
  if (choices.empty() || std::find(choices.begin(), choices.end(), value) != choices.end()) {
    return {};
  }
  Names names;
  for (const json::value& choice : choices) {
    names.push_back(choice.is_string() ? std::string{choice.get_string()} : to_text(choice));
  }
  const std::string_view given = value.is_string() ? value.get_string().subview() : "";
  return Violation{{}, "has a value that is not allowed" + suggestion(given, names, "use one of")};
}

Verdict check_range(json::value& value, const json::object& schema) {
  if (!value.is_number()) {
    return {};
  }
  const auto number = value.to_number<double>();
  const json::value* least = schema.if_contains("minimum");
  if (least != nullptr && least->is_number() && number < least->to_number<double>()) {
    return Violation{{}, "must be at least " + to_text(*least)};
  }
  const json::value* most = schema.if_contains("maximum");
  if (most != nullptr && most->is_number() && number > most->to_number<double>()) {
    return Violation{{}, "must be at most " + to_text(*most)};
  }
  return {};
}

Violation beneath(std::string key, Violation violation) {
  violation.path.insert(violation.path.begin(), std::move(key));
  return violation;
}

Verdict check_items(json::value& value, const json::object& schema) {
  if (json::array* items = value.if_array()) {
    const json::object& item_schema = object_at(schema, "items");
    for (std::size_t index = 0; index < items->size(); ++index) {
      if (Verdict verdict = validate((*items)[index], item_schema)) {
        return beneath(item_key(index), *std::move(verdict));
      }
    }
  }
  return {};
}

Verdict check_members(json::value& value, const json::object& schema) {
  json::object* members = value.if_object();
  if (members == nullptr) {
    return {};
  }
  const json::object& properties = object_at(schema, "properties");
  const json::value* others = schema.if_contains("additionalProperties");
  const bool closed = others != nullptr && others->is_bool() && !others->get_bool();
  for (auto* member = members->begin(); member != members->end();) {
    const std::string_view key = member->key();
    const bool listed = properties.contains(key);
    if (!listed && closed) {
      return Violation{
          {},
          "has no key " + in_quotes(key) + suggestion(key, keys_of(properties), "its keys are"),
          std::string{key}};
    }
    const json::object& rules =
        listed ? object_at(properties, key) : object_at(schema, "additionalProperties");
    Verdict verdict = validate(member->value(), rules);
    if (!verdict) {
      ++member;
    } else if (listed && member->value().is_null()) {
      member = members->erase(member);
    } else {
      return beneath(std::string{key}, *std::move(verdict));
    }
  }
  for (const json::value& key : values_at(schema, "required")) {
    if (key.is_string() && !members->contains(key.get_string())) {
      return Violation{{}, "needs the key " + in_quotes(key.get_string())};
    }
  }
  return {};
}

}  // namespace

std::optional<Violation> validate(json::value& value, const json::object& schema) {
  if (schema.empty()) {
    return {};
  }
  for (const auto check : {check_type, check_enum, check_range, check_items, check_members}) {
    if (Verdict verdict = check(value, schema)) {
      return verdict;
    }
  }
  return {};
}

const json::object& object_at(const json::object& object, std::string_view key) {
  static const json::object none;
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_object() ? value->get_object() : none;
}

Names keys_of(const json::object& object) {
  Names keys;
  for (const auto& member : object) {
    keys.emplace_back(member.key());
  }
  return keys;
}

}  // namespace envhost::host
