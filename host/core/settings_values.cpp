#include "host/core/settings_values.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "host/core/folders.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  });
}

std::string expanded(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      result += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::size_t end = text.find('}');
      const std::string name{text.substr(2, end - 2)};
      if (end == std::string_view::npos || !is_variable_name(name)) {
        throw Error{Code::invalid_argument,
                    "write a variable as ${NAME}, and $${ for a literal ${"};
      }
      const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): only read
      if (value == nullptr) {
        throw Error{Code::invalid_argument, "the environment variable " + name + " is not set"};
      }
      result += value;
      text.remove_prefix(end + 1);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

// Runs `rewrite`, and blames its failure on the key at `path`.
template <class Rewrite>
std::string at_key(const SettingsFile& settings, const KeyPath& path, const Rewrite& rewrite) {
  try {
    return rewrite();
  } catch (const Error& error) {
    throw settings.mistake(path, in_quotes(dotted(path)) + ": " + error.what());
  }
}

}  // namespace

bool is_path_schema(const json::object& schema) { return text_at(schema, "format") == "path"; }

void require_fit(const SettingsFile& settings, const KeyPath& path, json::value& value,
                 const json::object& schema) {
  const auto violation = validate(value, schema);
  if (!violation) {
    return;
  }
  KeyPath whole = path;
  whole.insert(whole.end(), violation->path.begin(), violation->path.end());
  const bool table = value.is_object() && violation->path.empty();
  const std::string subject = table ? '[' + dotted(whole) + ']' : in_quotes(dotted(whole));
  throw settings.mistake(whole / violation->unknown_key, subject + ' ' + violation->problem);
}

void expand_variables(const SettingsFile& settings, const KeyPath& path, json::value& value) {
  if (json::string* text = value.if_string()) {
    *text = at_key(settings, path, [&] { return expanded(*text); });
  } else if (json::array* items = value.if_array()) {
    for (std::size_t index = 0; index < items->size(); ++index) {
      expand_variables(settings, path / item_key(index), (*items)[index]);
    }
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) {
      expand_variables(settings, path / member.key(), member.value());
    }
  }
}

void resolve_paths(const SettingsFile& settings, const KeyPath& path, json::value& value,
                   const json::object& schema) {
  const std::filesystem::path base = settings.file.parent_path();
  if (json::string* text = value.if_string(); text != nullptr && is_path_schema(schema)) {
    *text = at_key(settings, path, [&] { return resolve_path(*text, base); });
  } else if (json::array* items = value.if_array()) {
    for (std::size_t index = 0; index < items->size(); ++index) {
      resolve_paths(settings, path / item_key(index), (*items)[index], object_at(schema, "items"));
    }
  } else if (json::object* members = value.if_object()) {
    const json::object& properties = object_at(schema, "properties");
    json::object resolved;
    for (auto& member : *members) {
      std::string key{member.key()};
      const KeyPath here = path / key;
      resolve_paths(settings, here, member.value(),
                    properties.contains(key) ? object_at(properties, key)
                                             : object_at(schema, "additionalProperties"));
      if (is_path_schema(object_at(schema, "propertyNames"))) {
        key = at_key(settings, here, [&] { return resolve_path(expanded(key), base); });
      }
      if (!resolved.emplace(key, std::move(member.value())).second) {
        throw settings.mistake(here, in_quotes(dotted(here)) + " is the same path as another key");
      }
    }
    *members = std::move(resolved);
  }
}

}  // namespace envhost::host
