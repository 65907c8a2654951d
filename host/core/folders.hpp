// Where envhost looks for its own files. None of these falls back on the current directory.
#pragma once

#include <envhost/variable.hpp>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/core/pipeline.hpp"

namespace envhost::host {

// Expands a leading ~, and resolves a relative path against `base`.
std::filesystem::path resolve_path(std::string_view path, const std::filesystem::path& base);

// The chosen file, else ENVHOST_CONFIG, else the one in the XDG config folder if it is there.
std::optional<std::filesystem::path> find_settings_file(const PipelineChoice& choice);

Installation with_defaults(Installation installation);

// The entries of ENVHOST_PLUGIN_PATH, then the bundled plugins' folder.
std::vector<std::filesystem::path> default_plugin_folders(const Installation& installation);

// The result is the same for every spelling of the workspace's path, and in every release.
std::filesystem::path workspace_state_dir(const Pipeline& pipeline);

}  // namespace envhost::host
