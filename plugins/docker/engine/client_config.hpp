// The `docker` command's own settings, which envhost follows.
#pragma once

#include <envhost/variable.hpp>
#include <filesystem>

#include "text/json_path.hpp"

namespace envhost::docker {

std::filesystem::path config_folder();
// Null if there is no such file. Throws if it is not JSON.
json::value read_json_file(const std::filesystem::path& path);

// The X-Registry-Auth value for an image's registry, from config.json or its credential helper.
std::optional<std::string> registry_auth(const std::string& image, int cancel_fd);

}  // namespace envhost::docker
