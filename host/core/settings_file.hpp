// A TOML settings file as a JSON tree, with the line of each key for error messages, and the steps
// that turn its values into what a plugin gets.
#pragma once

#include <envhost/document.hpp>
#include <filesystem>
#include <map>

#include "host/core/validator.hpp"

namespace envhost::host {

struct SettingsFile {
  std::filesystem::path file;  // empty when there is none
  json::object root;
  std::map<KeyPath, std::size_t> lines;

  static SettingsFile read(const std::filesystem::path& file);

  // Merges `table`, which sits at `from`, into the top level, key by key and at every depth.
  void inherit(const KeyPath& from, const json::object& table);

  // "FILE:LINE: message", with the line of `path` or of the nearest table around it.
  [[nodiscard]] Error mistake(KeyPath path, const std::string& message,
                              Code code = Code::invalid_argument) const;
};

// Throws unless `value`, which sits at `path` in the file, fits the schema.
void require_valid(const SettingsFile& settings, const KeyPath& path, json::value& value,
                   const json::object& schema);

// Replaces each ${VAR} in the strings of `value`.
void expand_variables(const SettingsFile& settings, const KeyPath& path, json::value& value);

// Makes absolute every string and key that the schema calls a path.
void resolve_paths(const SettingsFile& settings, const KeyPath& path, json::value& value,
                   const json::object& schema);

bool is_path_schema(const json::object& schema);

}  // namespace envhost::host
