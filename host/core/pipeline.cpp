#include "host/core/pipeline.hpp"

#include <algorithm>

#include "host/core/folders.hpp"
#include "host/core/pipeline_settings.hpp"
#include "host/core/secrets.hpp"
#include "host/core/settings_file.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

Stage load_stage(const PipelineSettings& settings, std::size_t index) {
  const Names& names = settings.plugin_names();
  const std::string& name = names[index];
  try {
    if (std::ranges::find(names, name) - names.begin() != static_cast<std::ptrdiff_t>(index)) {
      throw Error{Code::invalid_argument, in_quotes(name) + " is listed twice; keep one"};
    }
    const std::filesystem::path file = find_plugin(name, settings.folders());
    const envhost_plugin& plugin = load_plugin(file);
    const bool last = index + 1 == names.size();
    if (is_backend(plugin) != last) {
      throw Error{Code::invalid_argument,
                  in_quotes(name) + (last ? " is a middleware" : " is a backend but is not last") +
                      "; a pipeline must end in exactly one backend"};
    }
    return {.plugin = &plugin, .file = file};
  } catch (const Error& error) {
    throw settings.file().mistake({"pipeline", item_key(index)},
                                  std::string{"pipeline: "} + error.what(), error.code());
  }
}

// Returns the value that overrides the backend's own workspace setting, if there is one.
std::optional<std::string> workspace_override(const PipelineChoice& choice, const std::string& name,
                                              const json::object& schema, bool is_set) {
  const json::object& properties = object_at(schema, "properties");
  if (choice.workspace && !properties.contains("workspace")) {
    throw Error{Code::invalid_argument,
                "the backend " + in_quotes(name) + " has no workspace setting; drop --workspace"};
  }
  if (!is_path_schema(object_at(properties, "workspace")) || (is_set && !choice.workspace)) {
    return choice.workspace;
  }
  try {
    return resolve_path(choice.workspace.value_or("."), ".");
  } catch (const std::exception& error) {
    throw Error{Code::invalid_argument, std::string{"the workspace: "} + error.what()};
  }
}

// Fills in the stage's settings. Returns the workspace, which only a backend has.
std::string configure(Stage& stage, const SettingsFile& file, const PipelineChoice& choice) {
  const std::string name = stage.plugin->name;
  const json::object schema = settings_schema_of(*stage.plugin);
  const json::value* given = file.root.if_contains(name);
  json::value table = given != nullptr ? *given : json::value(json::object_kind);
  require_valid(file, {name}, table, parse_object(R"({"type": "object"})"));

  std::optional<std::string> workspace;
  if (is_backend(*stage.plugin)) {
    workspace = workspace_override(choice, name, schema, table.get_object().contains("workspace"));
  }
  if (workspace) {
    table.get_object().erase("workspace");
  }
  expand_variables(file, {name}, table);
  if (workspace) {
    table.get_object()["workspace"] = *workspace;
  }
  require_valid(file, {name}, table, schema);
  resolve_paths(file, {name}, table, schema);
  const std::string_view source =
      text_at(object_at(object_at(schema, "properties"), "workspace"), "x-default-from");
  if (boost::system::error_code absent; workspace && !choice.workspace && !source.empty()) {
    if (const json::value* other = table.find_pointer(source, absent)) {
      table.get_object()["workspace"] = json::value(*other);
    }
  }
  stage.settings = std::move(table.get_object());

  return std::string{
      stage.settings.contains("workspace")
          ? text_at(stage.settings, "workspace")
          : text_at(object_at(object_at(schema, "properties"), "workspace"), "default")};
}

void record_backend_settings(Pipeline& pipeline, const SettingsFile& file,
                             const PipelineChoice& choice) {
  const Stage& backend = pipeline.stages.back();
  const json::object properties = object_at(settings_schema_of(*backend.plugin), "properties");
  pipeline.workspace_is_folder = is_path_schema(object_at(properties, "workspace"));
  pipeline.workspace_is_chosen =
      choice.workspace || object_at(file.root, backend.plugin->name).contains("workspace");
  for (const auto& setting : backend.settings) {
    const std::string_view binds = text_at(object_at(properties, setting.key()), "x-binds");
    if (!binds.empty() && pipeline.binding != Binding::place) {
      pipeline.binding = binds == "name" ? Binding::name : Binding::place;
    }
  }
}

}  // namespace

Pipeline load_pipeline(const PipelineChoice& choice) {
  const PipelineSettings settings{choice};
  settings.check_table_names();
  if (settings.plugin_names().empty()) {
    throw settings.file().mistake({"pipeline"},
                                  "pipeline is empty; it must end in exactly one backend");
  }
  Pipeline pipeline{.installation = settings.installation(), .settings_file = settings.file().file};
  for (std::size_t index = 0; index < settings.plugin_names().size(); ++index) {
    pipeline.stages.push_back(load_stage(settings, index));
  }
  for (Stage& stage : pipeline.stages) {
    pipeline.workspace = configure(stage, settings.file(), choice);
  }
  record_backend_settings(pipeline, settings.file(), choice);
  pipeline.secret_variables = find_secret_variables(settings);
  return pipeline;
}

std::vector<std::string> pipeline_names(const PipelineChoice& choice) {
  return keys_of(object_at(PipelineSettings{choice}.file().root, "pipelines"));
}

json::object load_table(const PipelineChoice& choice, const std::string& name,
                        const json::object& schema,
                        const std::function<void(const json::object&)>& check) {
  const PipelineSettings settings{choice};
  const json::value* given = settings.file().root.if_contains(name);
  json::value table = given != nullptr ? *given : json::value(json::object_kind);
  require_valid(settings.file(), {name}, table, parse_object(R"({"type": "object"})"));
  expand_variables(settings.file(), {name}, table);
  require_valid(settings.file(), {name}, table, schema);
  resolve_paths(settings.file(), {name}, table, schema);
  for (const auto& setting : table.get_object()) {
    try {
      if (check) {
        check({{setting.key(), setting.value()}});
      }
    } catch (const Error& error) {
      throw settings.file().mistake({name, std::string{setting.key()}},
                                    '[' + name + "] " + error.what());
    }
  }
  return std::move(table.get_object());
}

std::vector<std::filesystem::path> plugin_folders(const PipelineChoice& choice) {
  return PipelineSettings{choice}.folders();
}

}  // namespace envhost::host
