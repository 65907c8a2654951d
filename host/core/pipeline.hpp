// From settings on disk to a checked list of loaded plugins.
#pragma once

#include <envhost/abi.h>

#include <envhost/document.hpp>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace envhost::host {

// Where envhost's own files are. Empty members take their usual values.
struct Installation {
  std::filesystem::path library_dir{};  // holds envhost-guest and plugins/
  std::filesystem::path state_dir{};
};

// What the user chose on the command line.
struct PipelineChoice {
  std::optional<std::filesystem::path> settings_file{};
  std::optional<std::string> name{};
  std::optional<std::string> workspace{};
  Installation installation{};
};

struct Stage {
  const envhost_plugin* plugin;
  std::filesystem::path file;
  json::object settings;
};

struct Pipeline {
  std::vector<Stage> stages;  // outermost first; the last is the backend
  std::string workspace;
  Installation installation;
  std::filesystem::path settings_file{};  // empty when there is none
};

// Throws Error, naming the file, line and key of any mistake.
Pipeline load_pipeline(const PipelineChoice& choice);

// The folders that load_pipeline would search, in order. Loads no plugin.
std::vector<std::filesystem::path> plugin_folders(const PipelineChoice& choice);

}  // namespace envhost::host
