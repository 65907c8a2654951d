// From what a settings file says to what a plugin gets.
#pragma once

#include "host/core/settings_file.hpp"

namespace envhost::host {

// Throws unless `value`, which sits at `path` in the file, fits the schema.
void require_fit(const SettingsFile& settings, const KeyPath& path, json::value& value,
                 const json::object& schema);

// Replaces each ${VAR} in the strings of `value`.
void expand_variables(const SettingsFile& settings, const KeyPath& path, json::value& value);

// Makes absolute every string and key that the schema calls a path.
void resolve_paths(const SettingsFile& settings, const KeyPath& path, json::value& value,
                   const json::object& schema);

bool is_path_schema(const json::object& schema);

}  // namespace envhost::host
