// A TOML file as a JSON tree that remembers its lines.
#pragma once

#include <envhost/document.hpp>
#include <filesystem>
#include <map>

#include "host/core/key_path.hpp"

namespace envhost::host {

struct SettingsFile {
  std::filesystem::path file;  // empty when there is none
  json::object root;
  std::map<KeyPath, std::size_t> lines;

  static SettingsFile read(const std::filesystem::path& file);

  // Lays the table at `from` over the top level, key by key and at every depth.
  void inherit(const KeyPath& from, const json::object& table);

  // "FILE:LINE: message", with the line of `path` or of the nearest table around it.
  [[nodiscard]] Error mistake(KeyPath path, const std::string& message,
                              Code code = Code::invalid_argument) const;
};

}  // namespace envhost::host
