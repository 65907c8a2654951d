// The JSON Schema of a struct that lists its fields (fields.hpp). It keeps to the part of the
// standard that every MCP client takes: no references, unions or constants.
#pragma once

#include <boost/describe/enumerators.hpp>
#include <boost/mp11/algorithm.hpp>
#include <envhost/fields.hpp>

namespace envhost {

// An input schema is strict and states limits and defaults. An output schema allows new keys.
enum class Direction : std::uint8_t { input, output };

template <class T>
json::object schema_of(Direction direction, const Rules& rules = {});

class SchemaWriter {
 public:
  explicit SchemaWriter(Direction direction) : direction_{direction} {}

  template <class T>
  void required(const char* name, T& /*value*/, const char* about = "", Rules rules = {}) {
    add(name, schema_of<T>(direction_, rules), about, rules, {});
    required_.emplace_back(name);
  }

  template <class T>
  void optional(const char* name, T& value, const char* about = "", Rules rules = {}) {
    add(name, schema_of<T>(direction_, rules), about, rules, to_json(value));
  }

  json::object finish() {
    json::object schema;
    schema["type"] = "object";
    schema["properties"] = std::move(properties_);
    if (!required_.empty()) {
      schema["required"] = std::move(required_);
    }
    if (direction_ == Direction::input) {
      schema["additionalProperties"] = false;
    }
    return schema;
  }

 private:
  void add(const char* name, json::object schema, std::string_view about, const Rules& rules,
           const json::value& fallback) {
    if (!about.empty()) {
      schema["description"] = about;
    }
    if (rules.operator_only) {
      schema["x-operator-only"] = true;
    }
    if (rules.secret) {
      schema["writeOnly"] = true;
    }
    if (rules.keeps_state) {
      schema["x-keeps-state"] = true;
    }
    if (rules.default_from != nullptr) {
      schema["x-default-from"] = rules.default_from;
    }
    if (rules.binds != Binding::none) {
      schema["x-binds"] = rules.binds == Binding::name ? "name" : "place";
    }
    const bool is_informative = fallback.is_bool() || fallback.is_int64() ||
                                (fallback.is_string() && !fallback.get_string().empty());
    if (is_informative && direction_ == Direction::input) {
      schema["default"] = fallback;
    }
    properties_[name] = std::move(schema);
  }

  Direction direction_;
  json::object properties_;
  json::array required_;
};

template <class T>
json::object schema_of(Direction direction, const Rules& rules) {
  json::object schema;
  if constexpr (is_a<T, std::optional>) {
    schema = schema_of<typename T::value_type>(direction, rules);
  } else if constexpr (is_a<T, std::vector>) {
    schema["type"] = "array";
    schema["items"] = schema_of<typename T::value_type>(direction, rules);
  } else if constexpr (is_a<T, std::map>) {
    schema["type"] = "object";
    schema["additionalProperties"] =
        schema_of<typename T::mapped_type>(direction, {.min = rules.min, .max = rules.max});
    if (rules.path) {
      schema["propertyNames"].emplace_object()["format"] = "path";
    }
  } else if constexpr (std::is_enum_v<T>) {
    schema["type"] = "string";
    json::array& names = schema["enum"].emplace_array();
    boost::mp11::mp_for_each<boost::describe::describe_enumerators<T>>(
        [&](auto enumerator) { names.emplace_back(enumerator.name); });
  } else if constexpr (std::is_same_v<T, bool>) {
    schema["type"] = "boolean";
  } else if constexpr (std::is_arithmetic_v<T>) {
    schema["type"] = std::is_integral_v<T> ? "integer" : "number";
    if (direction == Direction::input) {
      schema["minimum"] = rules.min;
      if (rules.max != max_json_integer) {
        schema["maximum"] = rules.max;
      }
    }
  } else if constexpr (std::is_same_v<T, std::string>) {
    schema["type"] = "string";
    if (rules.path) {
      schema["format"] = "path";
    }
  } else if constexpr (std::is_same_v<T, json::object>) {
    schema["type"] = "object";
  } else if constexpr (requires { T::schema(); }) {
    schema = T::schema();
  } else {
    T defaults{};
    SchemaWriter writer{direction};
    defaults.fields(writer);
    schema = writer.finish();
  }
  return schema;
}

}  // namespace envhost
