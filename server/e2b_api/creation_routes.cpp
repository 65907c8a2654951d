// New sandboxes, from a template, a snapshot or another sandbox.
#include "host/core/loader.hpp"
#include "host/core/validator.hpp"
#include "server/e2b_api/control.hpp"
#include "text/random_id.hpp"

namespace envhost::host::e2b {
namespace {

constexpr std::int64_t old_route_life_seconds = 15;

struct AutoResume {
  bool enabled = false;
  void fields(auto& field) { field.optional("enabled", enabled); }
};

struct NewSandbox {
  Notes notes;
  std::optional<std::int64_t> timeout;
  AutoResume auto_resume;

  void fields(auto& field) {
    field.required("templateID", notes.template_id);
    field.optional("timeout", timeout, "", life_seconds);
    field.optional("metadata", notes.metadata);
    field.optional("envVars", notes.env);
    field.optional("autoPause", notes.auto_pause);
    field.optional("autoPauseMemory", notes.pause_keeps_memory);
    field.optional("autoResume", auto_resume);
    field.optional("allow_internet_access", notes.has_internet);
  }
};

struct ForkRequest {
  std::int64_t count = 1;
  std::int64_t timeout = usual_life_seconds;

  void fields(auto& field) {
    field.optional("count", count, "", {.min = 1, .max = 1000});
    field.optional("timeout", timeout, "", life_seconds);
  }
};

// A client that asked for one of these and did not get it would be less safe than it believes.
void refuse_what_is_not_served(const json::object& body) {
  for (const char* key : {"network", "volumeMounts", "mcp", "iam", "pausedRetentionSeconds"}) {
    const json::value* given = body.if_contains(key);
    if (given != nullptr && !given->is_null() && *given != json::object{} &&
        *given != json::array{}) {
      throw Error{Code::unsupported, "envhost does not serve " + in_quotes(key) +
                                         "; a sandbox gets what its pipeline's settings give it"};
    }
  }
}

// None of these lets a client reach more than its commands could.
json::object backend_settings(const service::Offer& offer, bool has_internet) {
  const Traits& traits = offer.traits;
  const bool is_ours = traits.isolated && !offer.serves_one();
  json::object settings =
      is_ours ? traits.sandbox_settings.value_or(json::object{}) : json::object{};
  if (!has_internet) {
    if (!is_ours || !traits.offline_settings) {
      throw Error{Code::unsupported, "the pipeline " + in_quotes(offer.name) +
                                         " cannot take a sandbox's network away; use one that " +
                                         "is confined or runs a container of its own"};
    }
    settings.insert(traits.offline_settings->begin(), traits.offline_settings->end());
  }
  return settings;
}

std::vector<SandboxRef> make(const Control& control, service::Order order, Notes notes,
                             std::int64_t seconds) {
  // Its life starts once it is ready, however long an image takes to pull.
  notes.end_ms = now_ms() + 1000 * (seconds + usual_life_seconds);
  order.settings = backend_settings(order.offer, notes.has_internet);
  order.notes = [&notes] {
    notes.access_token = random_id(48);
    return json::object{{Notes::key, to_object(notes)}};
  };
  std::vector<SandboxRef> made;
  for (const service::Served& served : control.fleet.create(order)) {
    made.emplace_back(control.sandboxes.at(served->id()))->set_life(seconds, /*may_shorten=*/true);
  }
  control.sandboxes.recheck_lives();
  return made;
}

const service::Offer& offer_for(const Control& control, const std::string& name,
                                const Snapshot* snapshot) {
  const service::Catalogue& catalogue = control.fleet.catalogue();
  const service::Offer* offer = catalogue.find(snapshot != nullptr ? snapshot->pipeline : name);
  if (snapshot != nullptr &&
      (offer == nullptr || offer->pipeline.backend_name() != snapshot->backend)) {
    throw Error{Code::not_found, "the snapshot's pipeline " + in_quotes(snapshot->pipeline) +
                                     " is no longer in the server's settings"};
  }
  if (offer == nullptr && name != "base") {
    throw Error{Code::not_found, "template " + in_quotes(name) +
                                     " not found: it is no snapshot and no pipeline" +
                                     suggestion(name, catalogue.names(), "the pipelines are")};
  }
  return offer != nullptr ? *offer : catalogue.at(service::default_name);
}

bool names_a_pipeline(const Control& control, std::string_view name) {
  return name == "base" || control.fleet.catalogue().find(name) != nullptr;
}

}  // namespace

Response create_sandbox(const Control& control, const ControlRequest& request) {
  refuse_what_is_not_served(request.body);
  auto wanted = from_object<NewSandbox>(request.body);
  Notes& notes = wanted.notes;
  notes.auto_resume = wanted.auto_resume.enabled;
  const SnapshotRef snapshot = names_a_pipeline(control, notes.template_id)
                                   ? nullptr
                                   : control.snapshots.find(notes.template_id);
  service::Order order{.offer = offer_for(control, notes.template_id, snapshot.get()),
                       .cancel_fd = request.cancel_fd()};
  if (snapshot) {
    order.contents = [&] { return control.snapshots.contents_of(*snapshot); };
    notes.env.insert(snapshot->env.begin(), snapshot->env.end());
  }
  const std::int64_t seconds =
      wanted.timeout.value_or(request.is_v2() ? usual_life_seconds : old_route_life_seconds);
  return http::json_response(201, access_to(*make(control, order, notes, seconds).front()));
}

Response fork_sandbox(const Control& control, const ControlRequest& request) {
  const auto wanted = from_object<ForkRequest>(request.body);
  const SandboxRef source = control.sandboxes.at(request.id());
  const service::ServedEnvironment::Use use{source->served(), [&] { request.exchange.cancel(); }};
  const service::Offer& offer = *source->served()->offer();
  const auto gather = [&] {
    return service::Contents::of_workspace(*use, offer, control.fleet.folder().path(),
                                           request.cancel_fd());
  };
  const service::Order order{.offer = offer,
                             .count = wanted.count,
                             .forked_from = source->id(),
                             .contents = gather,
                             .cancel_fd = request.cancel_fd()};
  json::array forks;
  for (const SandboxRef& fork : make(control, order, source->notes(), wanted.timeout)) {
    forks.push_back(json::object{{"sandbox", access_to(*fork)}});
  }
  return http::json_response(201, forks);
}

Response create_snapshot(const Control& control, const ControlRequest& request) {
  const SandboxRef source = control.sandboxes.at(request.id());
  std::optional<std::string> name;
  FieldReader{request.body}.optional("name", name);
  if (name && names_a_pipeline(control, *name)) {
    throw Error{Code::invalid_argument,
                in_quotes(*name) + " names a pipeline; choose another name"};
  }
  const service::ServedEnvironment::Use use{source->served(), [&] { request.exchange.cancel(); }};
  return http::json_response(
      201, view_of(*control.snapshots.take(*source, *use, name, request.cancel_fd())));
}

Response delete_snapshot(const Control& control, const ControlRequest& request) {
  control.snapshots.remove(request.head().segments.at(1));
  return {204};
}

}  // namespace envhost::host::e2b
