// Turns the settings on disk into a pipeline: a validated list of loaded plugins.
#pragma once

#include <envhost/abi.h>

#include <envhost/fields.hpp>
#include <filesystem>
#include <functional>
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
  // Where the settings have neither a pipeline nor a [local] table, confine the usual one.
  bool confines_by_default = false;
  bool confines = false;  // --confine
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
  bool workspace_is_folder = false;       // a host folder, not a path in a sandbox
  bool workspace_is_chosen = false;       // set by the user, not defaulted
  Binding binding = Binding::none;
  StringMap secret_variables{};  // see secrets.hpp

  [[nodiscard]] std::string backend_name() const { return stages.back().plugin->name; }
};

// Throws Error, naming the file, line and key of any mistake.
Pipeline load_pipeline(const PipelineChoice& choice);

// The names of the [pipelines.NAME] tables.
std::vector<std::string> pipeline_names(const PipelineChoice& choice);

// Reads one of envhost's own tables and validates it. `check` is then called with one key at a
// time, so that an error from it can name that key's line. Loads no plugin.
json::object load_table(const PipelineChoice& choice, const std::string& name,
                        const json::object& schema,
                        const std::function<void(const json::object&)>& check = {});

// The folders that load_pipeline would search, in order. Loads no plugin.
std::vector<std::filesystem::path> plugin_folders(const PipelineChoice& choice);

}  // namespace envhost::host
