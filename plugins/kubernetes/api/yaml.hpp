// YAML or JSON files, as kubectl reads them.
#pragma once

#include <envhost/document.hpp>

namespace envhost::kubernetes {

// Throws, naming the file and the line. An empty file is an empty object.
json::object read_yaml_file(const std::string& path);

}  // namespace envhost::kubernetes
