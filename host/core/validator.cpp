#include "host/core/validator.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <boost/regex.hpp>
#include <cmath>
#include <envhost/fields.hpp>
#include <set>
#include <span>

namespace envhost::host {
namespace {

using MaybeViolation = std::optional<Violation>;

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

MaybeViolation check_type(json::value& value, const json::object& schema) {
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

// In JSON Schema, 1 and 1.0 are the same value.
bool is_same(const json::value& one, const json::value& other) {
  if (one.is_number() && other.is_number() && one.is_double() != other.is_double()) {
    return one.to_number<double>() == other.to_number<double>();
  }
  if (one.is_array() && other.is_array()) {
    return std::ranges::equal(one.get_array(), other.get_array(), is_same);
  }
  if (one.is_object() && other.is_object()) {
    return one.get_object().size() == other.get_object().size() &&
           std::ranges::all_of(one.get_object(), [&](const auto& member) {
             const json::value* counterpart = other.get_object().if_contains(member.key());
             return counterpart != nullptr && is_same(member.value(), *counterpart);
           });
  }
  return one == other;
}

MaybeViolation check_enum(json::value& value, const json::object& schema) {
  const auto choices = values_at(schema, "enum");
  if (!schema.contains("enum") ||
      std::ranges::any_of(choices, [&](const auto& one) { return is_same(one, value); })) {
    return {};
  }
  Names names;
  for (const json::value& choice : choices) {
    names.push_back(choice.is_string() ? std::string{choice.get_string()} : to_text(choice));
  }
  const std::string_view given = value.is_string() ? value.get_string().subview() : "";
  return Violation{{}, "has a value that is not allowed" + suggestion(given, names, "use one of")};
}

MaybeViolation check_const(json::value& value, const json::object& schema) {
  const json::value* only = schema.if_contains("const");
  return only == nullptr || is_same(*only, value) ? MaybeViolation{}
                                                  : Violation{{}, "must be " + to_text(*only)};
}

std::optional<double> number_in(const json::value& value) {
  return value.is_number() ? std::optional{value.to_number<double>()} : std::nullopt;
}

// JSON Schema counts code points, so UTF-8 continuation bytes are left out.
std::optional<double> characters_in(const json::value& value) {
  const auto starts_one = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
  return value.is_string()
             ? std::optional<double>{std::ranges::count_if(value.get_string(), starts_one)}
             : std::nullopt;
}

std::optional<double> items_in(const json::value& value) {
  return value.is_array() ? std::optional<double>{value.get_array().size()} : std::nullopt;
}

struct Bound {
  std::string_view keyword;
  std::optional<double> (*measure)(const json::value&);
  bool (*holds)(double measured, double limit);
  const char* rule;
  const char* unit = "";
};

constexpr auto at_least = [](double measured, double limit) { return measured >= limit; };
constexpr auto at_most = [](double measured, double limit) { return measured <= limit; };
constexpr std::array bounds{
    Bound{"minimum", number_in, at_least, "must be at least "},
    Bound{"maximum", number_in, at_most, "must be at most "},
    Bound{"exclusiveMinimum", number_in, [](double one, double limit) { return one > limit; },
          "must be more than "},
    Bound{"exclusiveMaximum", number_in, [](double one, double limit) { return one < limit; },
          "must be less than "},
    Bound{"minLength", characters_in, at_least, "must have at least ", " characters"},
    Bound{"maxLength", characters_in, at_most, "must have at most ", " characters"},
    Bound{"minItems", items_in, at_least, "must have at least ", " items"},
    Bound{"maxItems", items_in, at_most, "must have at most ", " items"},
};

MaybeViolation check_bounds(json::value& value, const json::object& schema) {
  for (const Bound& bound : bounds) {
    const json::value* limit = schema.if_contains(bound.keyword);
    const auto measured = limit != nullptr ? bound.measure(value) : std::nullopt;
    if (measured && !bound.holds(*measured, limit->to_number<double>())) {
      return Violation{{}, bound.rule + to_text(*limit) + bound.unit};
    }
  }
  return {};
}

std::wstring code_points_of(std::string_view text) {
  return boost::locale::conv::utf_to_utf<wchar_t>(text.data(), text.data() + text.size());
}

// As in ECMAScript, ^ and $ match only at the text's ends, and a dot matches no line break.
boost::wregex compiled(std::string_view pattern) {
  return boost::wregex{code_points_of(pattern), boost::regex::no_mod_m | boost::regex::no_mod_s};
}

MaybeViolation check_pattern(json::value& value, const json::object& schema) {
  const std::string_view pattern = text_at(schema, "pattern");
  if (pattern.empty() || !value.is_string()) {
    return {};
  }
  try {
    if (boost::regex_search(code_points_of(value.get_string()), compiled(pattern))) {
      return {};
    }
    return Violation{{}, "must match the pattern " + in_quotes(pattern)};
  } catch (const std::runtime_error&) {
    return Violation{{}, "is too long to be matched with the pattern " + in_quotes(pattern)};
  }
}

Violation beneath(std::string key, Violation violation) {
  violation.path.insert(violation.path.begin(), std::move(key));
  return violation;
}

// Null unless the reference is a JSON pointer into this schema, like "#/$defs/name".
const json::value* target_of(std::string_view reference, const json::value& root) {
  boost::system::error_code missing;
  return reference.starts_with('#') ? root.find_pointer(reference.substr(1), missing) : nullptr;
}

// Applies the keywords that hold further schemas.
class Validator {
 public:
  explicit Validator(const json::object& root) : root_{root} {}

  // A dropped null may have satisfied a keyword that came before, so the rest is checked again.
  MaybeViolation check_whole(json::value& value) {
    MaybeViolation violation = check(value, root_);
    drops_nulls_ = false;
    return violation || !has_dropped_ ? violation : check(value, root_);
  }

 private:
  MaybeViolation check(json::value& value, const json::object& schema) {
    if (schema.empty()) {
      return {};
    }
    for (const auto rule : {check_type, check_enum, check_const, check_bounds, check_pattern}) {
      if (MaybeViolation violation = rule(value, schema)) {
        return violation;
      }
    }
    for (const auto rule : {&Validator::check_items, &Validator::check_members,
                            &Validator::check_all, &Validator::check_alternatives}) {
      if (MaybeViolation violation = (this->*rule)(value, schema)) {
        return violation;
      }
    }
    return {};
  }

  // Without a limit, a schema that refers to itself would overflow the stack.
  static constexpr int max_depth = 8 * max_json_depth;

  // A schema may also be true or false. A missing one allows everything.
  MaybeViolation check_part(json::value& value, const json::value* schema) {
    if (schema == nullptr || !schema->is_object()) {
      return schema != nullptr && *schema == false ? Violation{{}, "is not allowed"}
                                                   : MaybeViolation{};
    }
    if (++depth_ > max_depth) {
      throw Error{Code::internal, "a plugin's schema refers to itself without end"};
    }
    MaybeViolation violation = check(value, schema->get_object());
    --depth_;
    return violation;
  }

  MaybeViolation check_items(json::value& value, const json::object& schema) {
    json::array* items = value.if_array();
    for (std::size_t index = 0; items != nullptr && index < items->size(); ++index) {
      if (MaybeViolation violation = check_part((*items)[index], schema.if_contains("items"))) {
        return beneath(item_key(index), *std::move(violation));
      }
    }
    return {};
  }

  MaybeViolation check_members(json::value& value, const json::object& schema) {
    json::object* members = value.if_object();
    if (members == nullptr) {
      return {};
    }
    const json::object& properties = object_at(schema, "properties");
    const json::value* others = schema.if_contains("additionalProperties");
    const json::value* names = schema.if_contains("propertyNames");
    for (auto* member = members->begin(); member != members->end();) {
      const std::string_view key = member->key();
      const json::value* listed = properties.if_contains(key);
      if (listed == nullptr && others != nullptr && others->is_bool() && !others->get_bool()) {
        return Violation{
            {},
            "has no key " + in_quotes(key) + suggestion(key, keys_of(properties), "its keys are"),
            std::string{key}};
      }
      if (names != nullptr) {
        json::value name(key);
        if (const MaybeViolation violation = check_part(name, names)) {
          return Violation{{}, "has the key " + in_quotes(key) + ", which " + violation->problem};
        }
      }
      MaybeViolation violation = check_part(member->value(), listed != nullptr ? listed : others);
      if (!violation) {
        ++member;
      } else if (drops_nulls_ && listed != nullptr && member->value().is_null()) {
        has_dropped_ = true;
        member = members->erase(member);
      } else {
        return beneath(std::string{key}, *std::move(violation));
      }
    }
    for (const json::value& key : values_at(schema, "required")) {
      if (key.is_string() && !members->contains(key.get_string())) {
        return Violation{{}, "needs the key " + in_quotes(key.get_string())};
      }
    }
    return {};
  }

  MaybeViolation check_all(json::value& value, const json::object& schema) {
    for (const json::value& part : values_at(schema, "allOf")) {
      if (MaybeViolation violation = check_part(value, &part)) {
        return violation;
      }
    }
    if (!schema.contains("$ref")) {
      return {};
    }
    if (!root_value_) {
      root_value_.emplace(root_);
    }
    return check_part(value, target_of(text_at(schema, "$ref"), *root_value_));
  }

  // A check may change the value, so each alternative gets a copy, and the one that fits is kept.
  MaybeViolation check_alternatives(json::value& value, const json::object& schema) {
    for (const std::string_view keyword : {"anyOf", "oneOf", "not"}) {
      std::vector<json::value> fitting;
      Names problems;
      for (const json::value& alternative : values_at(schema, keyword)) {
        json::value copy = value;
        // A null may be what tells one alternative from another.
        const bool dropped_nulls = std::exchange(drops_nulls_, false);
        const MaybeViolation violation = check_part(copy, &alternative);
        drops_nulls_ = dropped_nulls;
        if (violation) {
          problems.push_back((violation->path.empty() ? "it" : in_quotes(dotted(violation->path))) +
                             ' ' + violation->problem);
        } else {
          fitting.push_back(std::move(copy));
        }
      }
      if (keyword == "not" && !fitting.empty()) {
        return Violation{{}, "has a form that is not allowed"};
      }
      if (keyword == "oneOf" && fitting.size() > 1) {
        return Violation{{}, "fits several of its forms, and must fit exactly one"};
      }
      if (!fitting.empty()) {
        value = std::move(fitting.front());
      } else if (keyword != "not" && !problems.empty()) {
        return Violation{{}, "fits none of its forms: " + joined(problems, ", or ")};
      }
    }
    return {};
  }

  const json::object& root_;
  std::optional<json::value> root_value_;  // copied at the first reference
  int depth_ = 0;
  bool drops_nulls_ = true;
  bool has_dropped_ = false;
};

// The constraints of JSON Schema (draft 4 to 2020-12) that validate does not enforce.
constexpr std::array unenforced{"$dynamicRef",
                                "$recursiveRef",
                                "additionalItems",
                                "contains",
                                "dependencies",
                                "dependentRequired",
                                "dependentSchemas",
                                "if",
                                "maxProperties",
                                "minProperties",
                                "multipleOf",
                                "patternProperties",
                                "prefixItems",
                                "unevaluatedItems",
                                "unevaluatedProperties",
                                "uniqueItems"};

// Says what is wrong with one keyword, or nothing if it can be enforced.
std::string keyword_problem(std::string_view keyword, const json::object& schema,
                            const json::object& root) {
  const json::value& value = schema.at(keyword);
  if (std::ranges::find(unenforced, keyword) != unenforced.end()) {
    return "which envhost cannot enforce; remove it, and check that in the plugin";
  }
  if (std::ranges::count(bounds, keyword, &Bound::keyword) != 0 && !value.is_number()) {
    return "whose value must be a number";
  }
  if (keyword == "items" && value.is_array()) {
    return "whose value must be one schema for all items";
  }
  if (keyword == "type" && !std::ranges::all_of(values_at(schema, keyword), [](const auto& name) {
        return std::ranges::any_of(types, [&](const Type& one) { return is_text(name, one.name); });
      })) {
    return "with a type that JSON Schema does not have";
  }
  if (keyword == "pattern") {
    try {
      compiled(value.as_string());
    } catch (const std::exception& error) {
      return std::string{"whose value is no regular expression: "} + error.what();
    }
  }
  if (keyword == "$ref" && target_of(text_at(schema, keyword), root) == nullptr) {
    return R"(which must point into the same schema, like "#/$defs/name")";
  }
  return {};
}

void check_keywords(const json::object& schema, const json::object& root, const std::string& name,
                    std::set<std::string>& references) {
  const auto check_part = [&](const json::value& part) {
    if (part.is_object()) {
      check_keywords(part.get_object(), root, name, references);
    }
  };
  for (const auto& member : schema) {
    const std::string_view keyword = member.key();
    if (const std::string problem = keyword_problem(keyword, schema, root); !problem.empty()) {
      throw Error{Code::unsupported,
                  name + " has the keyword " + in_quotes(keyword) + ", " + problem};
    }
    if (keyword == "properties") {
      for (const auto& property : object_at(schema, keyword)) {
        check_part(property.value());
      }
    } else if (keyword == "items" || keyword == "additionalProperties" ||
               keyword == "propertyNames" || keyword == "not" || keyword == "allOf" ||
               keyword == "anyOf" || keyword == "oneOf") {
      std::ranges::for_each(values_at(schema, keyword), check_part);
    } else if (keyword == "$ref" && references.emplace(text_at(schema, keyword)).second) {
      const json::value whole = root;
      check_part(*target_of(text_at(schema, keyword), whole));
    }
  }
}

}  // namespace

std::optional<Violation> validate(json::value& value, const json::object& schema) {
  return Validator{schema}.check_whole(value);
}

void check_schema(const json::object& schema, const std::string& name) {
  std::set<std::string> references;
  check_keywords(schema, schema, name, references);
}

bool is_required(const json::object& schema, std::string_view key) {
  const json::value* keys = schema.if_contains("required");
  return keys != nullptr && keys->is_array() &&
         std::ranges::count(keys->get_array(), json::value(key)) > 0;
}

Names keys_of(const json::object& object) {
  Names keys;
  for (const auto& member : object) {
    keys.emplace_back(member.key());
  }
  return keys;
}

}  // namespace envhost::host
