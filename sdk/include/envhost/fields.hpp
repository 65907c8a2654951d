// A struct lists its fields once, and gets from that list its JSON in both directions:
//
//   struct Greet {
//     std::string name;
//     std::int64_t times = 1;
//     void fields(auto& field) {
//       field.required("name", name, "Whom to greet.");
//       field.optional("times", times, "How often.", {.min = 1, .max = 10});
//     }
//   };
//
// A field is a bool, std::int64_t, double, std::string, json::object, an enum made with
// BOOST_DESCRIBE_ENUM, another such struct, or a std::optional, vector or map of one.
// A type can also bring its own conversions, as ByteSize does.
// schema.hpp makes the JSON Schema from the same list.
#pragma once

#include <boost/describe/enum.hpp>
#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <cstdint>
#include <envhost/document.hpp>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace envhost {

// The largest integer that every JSON reader keeps exact.
inline constexpr std::int64_t max_json_integer = (std::int64_t{1} << 53) - 1;

// What it means for a server when a backend's setting is given.
enum class Binding : std::uint8_t {
  none,
  name,   // the setting names one container or the like, so its pipeline serves one environment
  place,  // as `name`, and the container has its own files, so the workspace is used as it is set
};

struct Rules {
  std::int64_t min = 0;
  std::int64_t max = max_json_integer;
  // In settings: the host expands ~ and makes the path absolute. In a map, the keys are the paths.
  bool path = false;
  // The field needs a byte stream or an operator's rights, so agents are not shown it.
  bool operator_only = false;
  // For a backend's workspace: the JSON pointer of a setting that it takes its default from.
  const char* default_from = nullptr;
  Binding binds = Binding::none;
  // In settings: if the value comes from "${NAME}", commands do not inherit that variable.
  bool secret = false;
  // In settings: the field says where the plugin keeps records, so conformance runs leave it out.
  bool keeps_state = false;
};

inline Error out_of_range(std::string_view name, const Rules& rules) {
  return {Code::invalid_argument, in_quotes(name) + " must be a number from " +
                                      std::to_string(rules.min) + " to " +
                                      std::to_string(rules.max)};
}

using StringMap = std::map<std::string, std::string>;

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool is_a<Template<Parameters...>, Template> = true;

template <class T>
json::value to_json(T& value);
template <class T>
void from_json(const json::value& tree, T& value, std::string_view name, const Rules& rules = {});

class FieldWriter {
 public:
  template <class T>
  void required(const char* name, T& value, const char* /*about*/ = "", Rules /*rules*/ = {}) {
    object.emplace(name, to_json(value));
  }

  template <class T>
  void optional(const char* name, T& value, const char* /*about*/ = "", Rules /*rules*/ = {}) {
    if (json::value tree = to_json(value); !tree.is_null()) {
      object.emplace(name, std::move(tree));
    }
  }

  json::object object;
};

// Ignores keys that it does not know: a newer layer may send more.
class FieldReader {
 public:
  explicit FieldReader(const json::object& object) : object_{&object} {}

  template <class T>
  void required(const char* name, T& value, const char* about = "", Rules rules = {}) {
    if (find(name) == nullptr) {
      throw Error{Code::invalid_argument, in_quotes(name) + " is missing"};
    }
    optional(name, value, about, rules);
  }

  template <class T>
  void optional(const char* name, T& value, const char* /*about*/ = "", Rules rules = {}) {
    if (const json::value* tree = find(name)) {
      from_json(*tree, value, name, rules);
    }
  }

 private:
  [[nodiscard]] const json::value* find(const char* name) const {
    const json::value* tree = object_->if_contains(name);
    return tree != nullptr && !tree->is_null() ? tree : nullptr;
  }

  const json::object* object_;
};

template <class T>
json::object to_object(T&& value) {  // NOLINT(*-missing-std-forward): fields() needs an lvalue
  FieldWriter writer;
  value.fields(writer);
  return std::move(writer.object);
}

template <class T>
T from_object(const json::object& object) {
  T value{};
  FieldReader reader{object};
  value.fields(reader);
  return value;
}

template <class T>
json::value to_json(T& value) {
  if constexpr (is_a<T, std::optional>) {
    return value ? to_json(*value) : json::value{};
  } else if constexpr (is_a<T, std::vector>) {
    json::array items;
    items.reserve(value.size());
    for (auto& item : value) {
      items.push_back(to_json(item));
    }
    return items;
  } else if constexpr (is_a<T, std::map>) {
    json::object members;
    for (auto& [key, member] : value) {
      members.emplace(key, to_json(member));
    }
    return members;
  } else if constexpr (std::is_enum_v<T>) {
    return boost::describe::enum_to_string(value, "");
  } else if constexpr (requires { value.to_tree(); }) {
    return value.to_tree();
  } else if constexpr (requires(FieldWriter writer) { value.fields(writer); }) {
    return to_object(value);
  } else {
    return json::value(value);
  }
}

template <class T>
void from_json(const json::value& tree, T& value, std::string_view name, const Rules& rules) {
  const auto expect = [name](bool holds, const char* what) {
    if (!holds) {
      throw Error{Code::invalid_argument, in_quotes(name) + " must be " + what};
    }
  };
  if constexpr (is_a<T, std::optional>) {
    from_json(tree, value.emplace(), name, rules);
  } else if constexpr (is_a<T, std::vector>) {
    expect(tree.is_array(), "an array");
    value.clear();
    for (const json::value& item : tree.get_array()) {
      from_json(item, value.emplace_back(), name, rules);
    }
  } else if constexpr (is_a<T, std::map>) {
    expect(tree.is_object(), "an object");
    for (const auto& member : tree.get_object()) {
      from_json(member.value(), value[std::string{member.key()}], name, rules);
    }
  } else if constexpr (std::is_enum_v<T>) {
    expect(tree.is_string() && boost::describe::enum_from_string(tree.get_string().c_str(), value),
           "one of its listed values");
  } else if constexpr (std::is_same_v<T, bool>) {
    expect(tree.is_bool(), "true or false");
    value = tree.get_bool();
  } else if constexpr (std::is_arithmetic_v<T>) {
    boost::system::error_code problem;
    value = tree.to_number<T>(problem);
    if (problem || value < static_cast<T>(rules.min) || value > static_cast<T>(rules.max)) {
      throw out_of_range(name, rules);
    }
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(tree.is_string(), "a string");
    value = std::string_view{tree.get_string()};
  } else if constexpr (std::is_same_v<T, json::object>) {
    expect(tree.is_object(), "an object");
    value = tree.get_object();
  } else if constexpr (requires { T::from_tree(tree, name); }) {
    value = T::from_tree(tree, name);
  } else {
    expect(tree.is_object(), "an object");
    value = from_object<T>(tree.get_object());
  }
}

// For arguments, results and settings with nothing in them.
struct Nothing {
  void fields(auto& /*field*/) {}
};

}  // namespace envhost
