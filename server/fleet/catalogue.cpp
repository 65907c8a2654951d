#include "server/fleet/catalogue.hpp"

#include "host/core/pipeline_settings.hpp"
#include "host/core/spelling.hpp"
#include "host/core/validator.hpp"
#include "server/fleet/settings.hpp"

namespace envhost::host::service {
namespace {

std::int64_t pool_size(const PipelineChoice& choice, const Offer& offer) {
  const PipelineSettings settings{choice};
  const std::int64_t size = settings.warm();
  if (size > 0 && offer.serves_one()) {
    throw settings.file().mistake(
        {"warm"},
        "\"warm\" needs a pipeline that starts a new environment each time, but this one names "
        "one container, service, sandbox or pod, or does not declare ownFiles; remove \"warm\", or "
        "that name");
  }
  return size;
}

bool mentions_a_pool(const PipelineChoice& choice) {
  const json::object root = PipelineSettings{choice}.file().root;
  return root.contains("warm") ||
         std::ranges::any_of(object_at(root, "pipelines"), [](const auto& named) {
           return named.value().get_object().contains("warm");
         });
}

}  // namespace

Catalogue::Catalogue(const PipelineChoice& choice)
    : default_{choice.name.value_or(std::string{default_name})} {
  const Names named = pipeline_names(choice);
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
}

void Catalogue::add(const std::string& name, PipelineChoice choice) {
  choice.confines_by_default = true;
  Offer offer{.name = name, .pipeline = load_pipeline(choice)};
  const Environment trial{offer.pipeline};
  offer.operations = trial.operations();
  offer.traits = trial.traits();
  offer.warm = pool_size(choice, offer);
  offers_.emplace(name, std::move(offer));
}

const Offer* Catalogue::find(std::string_view name) const {
  const auto found = offers_.find(name == default_name ? std::string_view{default_} : name);
  return found != offers_.end() ? &found->second : nullptr;
}

const Offer& Catalogue::at(std::string_view name) const {
  if (const Offer* offer = find(name)) {
    return *offer;
  }
  throw Error{Code::not_found,
              "there is no pipeline " + in_quotes(name) + suggestion(name, names(), "there are")};
}

Names Catalogue::names() const {
  Names known{std::string{default_name}};
  for (const auto& [name, offer] : offers_) {
    if (name != default_name) {
      known.push_back(name);
    }
  }
  return known;
}

void check_server_settings(const PipelineChoice& choice) {
  if (!load_table(choice, "server", {}).empty() || mentions_a_pool(choice)) {
    load_settings(choice);
    const Catalogue tried{choice};
  }
}

}  // namespace envhost::host::service
