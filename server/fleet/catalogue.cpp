#include "server/fleet/catalogue.hpp"

#include "host/core/pipeline_settings.hpp"
#include "host/core/spelling.hpp"
#include "host/core/validator.hpp"
#include "server/fleet/start_command.hpp"

namespace envhost::server {
namespace {

std::int64_t pool_size(const PipelineChoice& choice, const CatalogueEntry& entry) {
  const host::PipelineSettings settings{choice};
  const std::int64_t size = settings.warm();
  if (size > 0 && entry.serves_one()) {
    throw settings.file().mistake(
        {"warm"},
        "\"warm\" needs a pipeline that starts a new environment each time, but this one names "
        "one container, service, sandbox or pod, or does not declare ownFiles; remove \"warm\", or "
        "that name");
  }
  return size;
}

}  // namespace

json::object CatalogueEntry::ask_backend(Call call, const json::object& settings) const {
  host::Pipeline backend = pipeline;
  backend.stages.erase(backend.stages.begin(), backend.stages.end() - 1);
  for (const auto& setting : settings) {
    backend.stages.back().settings[setting.key()] = setting.value();
  }
  return Environment{backend}.call_directly(std::move(call), Depth::backend).object();
}

Catalogue::Catalogue(const PipelineChoice& choice)
    : default_{choice.name.value_or(std::string{default_name})} {
  const host::Names named = host::pipeline_names(choice);
  PipelineChoice first = choice;
  if (std::ranges::count(named, default_) != 0) {
    first.name = default_;
  }
  add(default_, first);
  for (const std::string& name : named) {
    if (name != default_ && name != default_name) {
      add(name, {.settings_file = choice.settings_file,
                 .name = name,
                 .installation = choice.installation});
    }
  }
  check_start_commands(load_settings(choice), *this);
}

void Catalogue::add(const std::string& name, PipelineChoice choice) {
  choice.confines_by_default = true;
  CatalogueEntry entry{.name = name, .pipeline = host::load_pipeline(choice)};
  Environment probe{entry.pipeline};
  entry.operations = probe.operations();
  entry.traits = probe.traits();
  if (probe.find(SetNetworkRules::about.name) != nullptr) {
    entry.network_rules = probe.call({.operation = SetNetworkRules::about.name}).object();
  }
  try {
    wire::ResolveOptions question;
    question.is_probe = true;
    entry.resolves_each = from_object<wire::ResolveOptions::Result>(
                              probe.call_directly(Call{}.nested(question), Depth::backend).object())
                              .is_for_each;
    entry.takes_options = true;
  } catch (const Error& error) {
    log(LogLevel::debug, std::string{"the backend takes no options: "} + error.what());
  }
  entry.warm = pool_size(choice, entry);
  entries_.emplace(name, std::move(entry));
}

const CatalogueEntry* Catalogue::find(std::string_view name) const {
  const auto found = entries_.find(name == default_name ? std::string_view{default_} : name);
  return found != entries_.end() ? &found->second : nullptr;
}

const CatalogueEntry& Catalogue::at(std::string_view name) const {
  if (const CatalogueEntry* entry = find(name)) {
    return *entry;
  }
  throw Error{Code::not_found, "there is no pipeline " + in_quotes(name) +
                                   host::suggestion(name, names(), "there are")};
}

const CatalogueEntry& Catalogue::successor_of(const CatalogueEntry& entry) const {
  const CatalogueEntry& now = at(entry.name);
  if (now.pipeline.backend_name() != entry.pipeline.backend_name()) {
    throw Error{Code::conflict, "the pipeline " + in_quotes(entry.name) +
                                    " has another backend now; name a pipeline for the fork"};
  }
  return now;
}

host::Names Catalogue::names() const {
  host::Names known{std::string{default_name}};
  for (const auto& [name, entry] : entries_) {
    if (name != default_name) {
      known.push_back(name);
    }
  }
  return known;
}

}  // namespace envhost::server
