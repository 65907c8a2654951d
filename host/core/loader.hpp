// Finds and loads plugins. They stay loaded for the life of the process.
#pragma once

#include <envhost/abi.h>

#include <envhost/document.hpp>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace envhost::host {

using Folders = std::vector<std::filesystem::path>;

// Maps each NAME to its NAME.so, without loading it. An earlier folder hides a later one.
std::map<std::string, std::filesystem::path> installed_plugins(const Folders& folders);

// Throws Error, naming the folders searched.
std::filesystem::path find_plugin(const std::string& name, const Folders& folders);

// Throws Error unless the file is a valid plugin of this ABI.
const envhost_plugin& load_plugin(const std::filesystem::path& file);

json::object settings_schema_of(const envhost_plugin& plugin);

inline bool is_backend(const envhost_plugin& plugin) { return plugin.kind == ENVHOST_KIND_BACKEND; }

}  // namespace envhost::host
