#include "host/core/settings_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <envhost/fd.hpp>
#include <envhost/limits.hpp>

#include "host/core/folders.hpp"
#include "host/core/secrets.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

constexpr std::size_t largest_file = limits::mib;
constexpr std::size_t deepest_key = 32;
// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr std::size_t most_dots = 10'000;

Error mistake_on_line(const SettingsFile& settings, std::size_t line, std::string_view message) {
  return {Code::invalid_argument,
          settings.file.string() + ':' + std::to_string(line) + ": " + std::string{message}};
}

std::size_t count_of(char wanted, std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, wanted));
}

std::string read_text(const SettingsFile& settings) {
  const std::string attempt = "cannot read the settings file " + in_quotes(settings.file.native());
  const Fd fd = Fd::checked(::open(settings.file.c_str(), O_RDONLY | O_CLOEXEC), attempt);
  std::string text = read_all(fd.get(), largest_file, attempt);
  if (text.size() > largest_file) {
    throw Error{Code::too_large, attempt + ": it is larger than 1 MiB"};
  }
  if (count_of('.', text) > most_dots) {
    throw Error{Code::too_large,
                attempt + ": it has more than 10000 dots, so it may nest too deep"};
  }
  const std::size_t good = std::min(utf8::valid_prefix(text), text.find('\0'));
  if (good < text.size()) {
    throw mistake_on_line(settings, 1 + count_of('\n', text.substr(0, good)),
                          "this is not UTF-8 text, which TOML requires; save the file as UTF-8");
  }
  return text;
}

// Causes of a syntax error that editors hide, or that come with pasted text.
std::string_view hint_for(std::string_view text, std::size_t line) {
  for (; line > 1 && text.find('\n') != std::string_view::npos; --line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  text = text.substr(0, text.find('\n'));
  text.remove_suffix(text.ends_with('\r') ? 1 : 0);
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> hints{{
      {"\r", "; lines must end in LF or CRLF, not CR alone"},
      {"\u00A0", "; this line has a no-break space, so retype its spaces"},
      {"\u201C", "; this line has curly quotes, so retype them as straight ones"},
      {"\u2018", "; this line has curly quotes, so retype them as straight ones"},
      {"```", "; remove the Markdown fence"},
  }};
  for (const auto& [sign, hint] : hints) {
    if (text.find(sign) != std::string_view::npos) {
      return hint;
    }
  }
  return {};
}

json::value convert(const toml::node& node, const KeyPath& path, SettingsFile& settings) {
  if (!path.empty()) {
    settings.lines.emplace(path, node.source().begin.line);
  }
  if (path.size() > deepest_key) {
    throw settings.mistake(path, "tables and arrays are nested more than 32 deep");
  }
  if (const toml::table* table = node.as_table()) {
    json::object members;
    for (const auto& [key, member] : *table) {
      members.emplace(key.str(), convert(member, path / key.str(), settings));
    }
    return members;
  }
  if (const toml::array* array = node.as_array()) {
    json::array items;
    for (const toml::node& item : *array) {
      items.push_back(convert(item, path / item_key(items.size()), settings));
    }
    return items;
  }
  if (const auto* text = node.as_string()) {
    return json::string{text->get()};
  }
  if (const auto* integer = node.as_integer()) {
    return integer->get();
  }
  if (const auto* truth = node.as_boolean()) {
    return truth->get();
  }
  if (const auto* number = node.as_floating_point(); number && std::isfinite(number->get())) {
    return number->get();
  }
  throw settings.mistake(
      path, in_quotes(dotted(path)) + " cannot be a date, a time, inf or nan; put it in quotes");
}

void overlay(json::object& base, const json::object& changes) {
  for (const auto& change : changes) {
    json::value& old = base[change.key()];
    if (old.is_object() && change.value().is_object()) {
      overlay(old.get_object(), change.value().get_object());
    } else {
      old = change.value();
    }
  }
}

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
      // A variable that is set and empty is no mistake.
      const std::optional<std::string> value = variable_for_settings(name);
      if (!value &&
          std::getenv(name.c_str()) == nullptr) {  // NOLINT(concurrency-mt-unsafe): only read
        throw Error{Code::invalid_argument, "the environment variable " + name + " is not set"};
      }
      result += value.value_or("");
      text.remove_prefix(end + 1);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

// Runs `rewrite`, and reports a failure as an error of the key at `path`.
template <class Rewrite>
std::string at_key(const SettingsFile& settings, const KeyPath& path, const Rewrite& rewrite) {
  try {
    return rewrite();
  } catch (const Error& error) {
    throw settings.mistake(path, in_quotes(dotted(path)) + ": " + error.what());
  }
}

}  // namespace

SettingsFile SettingsFile::read(const std::filesystem::path& file) {
  SettingsFile settings{.file = file};
  const std::string text = read_text(settings);
  try {
    settings.root = convert(toml::parse(text), {}, settings).as_object();
  } catch (const toml::parse_error& error) {
    throw mistake_on_line(
        settings, error.source().begin.line,
        "not valid TOML at column " + std::to_string(error.source().begin.column) + ": " +
            std::string{error.description()}.append(hint_for(text, error.source().begin.line)));
  }
  return settings;
}

void SettingsFile::inherit(const KeyPath& from, const json::object& table) {
  overlay(root, table);
  for (const auto& [path, line] : std::map{lines}) {
    if (path.size() > from.size() && std::equal(from.begin(), from.end(), path.begin())) {
      lines[KeyPath(path.begin() + std::ssize(from), path.end())] = line;
    }
  }
}

Error SettingsFile::mistake(KeyPath path, const std::string& message, Code code) const {
  for (; !path.empty(); path.pop_back()) {
    if (const auto line = lines.find(path); line != lines.end()) {
      return {code, mistake_on_line(*this, line->second, message).what()};
    }
  }
  return {code, file.empty() ? message : file.string() + ": " + message};
}

bool is_path_schema(const json::object& schema) { return text_at(schema, "format") == "path"; }

void require_valid(const SettingsFile& settings, const KeyPath& path, json::value& value,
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
