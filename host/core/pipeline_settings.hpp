// The settings of the one pipeline that was chosen, before any plugin is loaded.
#pragma once

#include <set>

#include "host/core/loader.hpp"
#include "host/core/pipeline.hpp"
#include "host/core/settings_file.hpp"
#include "host/core/spelling.hpp"

namespace envhost::host {

class PipelineSettings {
 public:
  explicit PipelineSettings(const PipelineChoice& choice);

  // Refuses a top-level key that is neither envhost's nor a plugin's.
  void check_table_names() const;
  // How many started environments a server keeps for this pipeline.
  [[nodiscard]] std::int64_t warm() const;

  [[nodiscard]] const SettingsFile& file() const { return file_; }
  [[nodiscard]] const Installation& installation() const { return installation_; }
  [[nodiscard]] const Names& plugin_names() const { return plugin_names_; }
  [[nodiscard]] const Folders& folders() const { return folders_; }

 private:
  void apply_confinement(const PipelineChoice& choice, bool is_usual_pipeline);
  void record_listed(const json::object& table);
  void select(const std::string& name);
  [[nodiscard]] Names strings_at(const char* key, bool paths) const;

  SettingsFile file_;
  Installation installation_;
  Names plugin_names_;
  Folders folders_;
  std::set<std::string> listed_;  // the plugins that any pipeline in the file lists
};

}  // namespace envhost::host
