#include "host/core/pipeline_settings.hpp"

#include <algorithm>
#include <array>

#include "host/core/folders.hpp"
#include "host/core/log.hpp"
#include "host/core/settings_file.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

constexpr std::array default_pipeline{"pdf", "checkpoint", "local"};
constexpr std::array own_keys{"pipeline", "pipelines", "plugin_path", "server", "warm"};
constexpr std::int64_t most_warm = 1000;

}  // namespace

PipelineSettings::PipelineSettings(const PipelineChoice& choice)
    : installation_{with_defaults(choice.installation)} {
  if (const auto file = find_settings_file(choice)) {
    file_ = SettingsFile::read(*file);
  }
  bool names_no_pipeline =
      file_.root.emplace("pipeline", json::array(default_pipeline.begin(), default_pipeline.end()))
          .second;
  if (json::value* named = file_.root.if_contains("pipelines")) {
    require_valid(
        file_, {"pipelines"}, *named,
        parse_object(R"({"type": "object", "additionalProperties": {"type": "object"}})"));
    for (const auto& pipeline : named->get_object()) {
      record_listed(pipeline.value().get_object());
    }
  }
  record_listed(file_.root);
  if (choice.name) {
    const json::object& named = object_at(object_at(file_.root, "pipelines"), *choice.name);
    names_no_pipeline = names_no_pipeline && !named.contains("pipeline");
    select(*choice.name);
  }
  apply_confinement(choice, names_no_pipeline);

  plugin_names_ = strings_at("pipeline", false);
  if (choice.confines && (plugin_names_.empty() || plugin_names_.back() != "local")) {
    throw Error{Code::invalid_argument,
                "--confine is for the local backend, and this pipeline ends in another; drop it"};
  }
  listed_.insert(plugin_names_.begin(), plugin_names_.end());
  for (const std::string& folder : strings_at("plugin_path", true)) {
    folders_.emplace_back(folder);
  }
  std::ranges::copy(default_plugin_folders(installation_), std::back_inserter(folders_));
}

// The usual pipeline gets the network middleware if there are rules, or if it is confined unasked.
void PipelineSettings::apply_confinement(const PipelineChoice& choice, bool is_usual_pipeline) {
  json::object& root = file_.root;
  if (choice.confines_by_default && is_usual_pipeline &&
      root.emplace("local", json::object{{"confine", true}}).second) {
    root.emplace("network", json::object{{"allow", json::array{"public"}}});
  }
  if (json::object* local = choice.confines
                                ? root.emplace("local", json::object{}).first->value().if_object()
                                : nullptr) {
    (*local)["confine"] = true;
    if (is_usual_pipeline && !local->contains("network")) {
      root.emplace("network", json::object{});
    }
  }
  if (is_usual_pipeline && root.contains("network")) {
    json::array& names = root.at("pipeline").as_array();
    names.insert(names.end() - 1, "network");
  }
}

void PipelineSettings::record_listed(const json::object& table) {
  const json::value* names = table.if_contains("pipeline");
  if (names != nullptr && names->is_array()) {
    for (const json::value& name : names->get_array()) {
      if (name.is_string()) {
        listed_.emplace(name.get_string());
      }
    }
  }
}

void PipelineSettings::select(const std::string& name) {
  const json::object named = object_at(file_.root, "pipelines");
  if (!named.contains(name)) {
    throw file_.mistake({"pipelines"},
                        "there is no pipeline " + in_quotes(name) +
                            (named.empty() ? "; add a [pipelines.NAME] table to the settings file"
                                           : suggestion(name, keys_of(named), "there are")),
                        Code::not_found);
  }
  file_.root.erase("warm");  // a named pipeline does not inherit the top-level count
  file_.inherit({"pipelines", name}, object_at(named, name));
}

Names PipelineSettings::strings_at(const char* key, bool paths) const {
  const json::value* given = file_.root.if_contains(key);
  if (given == nullptr) {
    return {};
  }
  const json::object schema{{"type", "array"},
                            {"items", {{"type", "string"}, {"format", paths ? "path" : ""}}}};
  json::value value = *given;
  require_valid(file_, {key}, value, schema);
  expand_variables(file_, {key}, value);
  resolve_paths(file_, {key}, value, schema);
  Names strings;
  for (const json::value& item : value.get_array()) {
    strings.emplace_back(item.get_string());
  }
  return strings;
}

std::int64_t PipelineSettings::warm() const {
  const json::value* given = file_.root.if_contains("warm");
  json::value count = given != nullptr ? *given : json::value(0);
  require_valid(file_, {"warm"}, count,
                {{"type", "integer"}, {"minimum", 0}, {"maximum", most_warm}});
  return count.to_number<std::int64_t>();
}

void PipelineSettings::check_table_names() const {
  for (const auto& member : file_.root) {
    const std::string key{member.key()};
    if (listed_.contains(key) || std::ranges::find(own_keys, key) != own_keys.end()) {
      continue;
    }
    const auto installed = installed_plugins(folders_);
    if (installed.contains(key)) {
      // Warn, since a user who configured a sandbox but did not list it believes that it is in use.
      log(LogLevel::warning,
          file_
              .mistake(
                  {key},
                  '[' + key +
                      "] has no effect, because no pipeline lists it; add it to pipeline = [...]")
              .what());
      continue;
    }
    Names known{own_keys.begin(), own_keys.end()};
    for (const auto& plugin : installed) {
      known.push_back(plugin.first);
    }
    throw file_.mistake({key}, in_quotes(key) + " is neither a top-level key nor a plugin's table" +
                                   suggestion(key, known, "those are"));
  }
}

}  // namespace envhost::host
