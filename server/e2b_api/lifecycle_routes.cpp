// The routes that create, fork, snapshot, pause, resume and kill sandboxes, and set their timeouts.
#include "host/core/spelling.hpp"
#include "server/e2b_api/api.hpp"
#include "text/random_id.hpp"

namespace envhost::server::e2b {
namespace {

constexpr std::int64_t v1_timeout_seconds = 15;

struct AutoResume {
  bool enabled = false;
  void fields(auto& field) { field.optional("enabled", enabled); }
};

struct NewSandbox {
  Notes notes;
  std::optional<std::int64_t> timeout;
  AutoResume auto_resume;
  json::object network;

  void fields(auto& field) {
    field.required("templateID", notes.template_id);
    field.optional("timeout", timeout, "", timeout_rules);
    field.optional("metadata", notes.metadata);
    field.optional("envVars", notes.env);
    field.optional("autoPause", notes.auto_pause);
    field.optional("autoPauseMemory", notes.pause_keeps_memory);
    field.optional("autoResume", auto_resume);
    field.optional("network", network);
    field.optional("allow_internet_access", notes.has_internet);
  }
};

struct ForkSandboxBody {
  std::int64_t count = 1;
  std::int64_t timeout = default_timeout_seconds;

  void fields(auto& field) {
    field.optional("count", count, "", {.min = 1, .max = 1000});
    field.optional("timeout", timeout, "", timeout_rules);
  }
};

// A client that asked for one of these features and did not get it would be less safe than it
// thinks.
void refuse_what_is_not_served(const json::object& body) {
  for (const char* key : {"volumeMounts", "mcp", "iam", "pausedRetentionSeconds"}) {
    const json::value* given = body.if_contains(key);
    if (given != nullptr && !given->is_null() && *given != json::object{} &&
        *given != json::array{}) {
      throw Error{Code::unsupported, "envhost does not serve " + in_quotes(key) +
                                         "; a sandbox gets what its pipeline's settings give it"};
    }
  }
}

// None of these settings lets a client reach more than its commands could.
json::object backend_settings(const CatalogueEntry& entry, bool has_internet) {
  const Traits& traits = entry.traits;
  const bool is_ours = traits.isolated && !entry.serves_one();
  json::object settings =
      is_ours ? traits.sandbox_settings.value_or(json::object{}) : json::object{};
  if (!has_internet && !entry.has_network_rules()) {
    if (!is_ours || !traits.offline_settings) {
      throw Error{Code::unsupported, "the pipeline " + in_quotes(entry.name) +
                                         " cannot take a sandbox's network away; use one that " +
                                         "is confined or runs a container of its own"};
    }
    settings.insert(traits.offline_settings->begin(), traits.offline_settings->end());
  }
  return settings;
}

std::vector<SandboxRef> create_sandboxes(const ControlContext& control, CreateRequest creation,
                                         Notes notes, std::int64_t seconds) {
  // The real timeout is set once the sandbox is ready, however long its image takes to pull.
  notes.end_ms = now_ms() + 1000 * (seconds + default_timeout_seconds);
  creation.model.settings = backend_settings(creation.entry, notes.has_internet);
  creation.notes = [&notes] {
    notes.access_token = random_id(48);
    return json::object{{Notes::key, to_object(notes)}};
  };
  std::vector<SandboxRef> made;
  for (const Served& served : control.fleet.create(creation)) {
    made.emplace_back(control.sandboxes.at(served->id()))
        ->set_expiry(seconds, /*may_shorten=*/true);
  }
  control.sandboxes.wake_reaper();
  return made;
}

const CatalogueEntry& entry_for(const ControlContext& control, const std::string& name,
                                const Snapshot* snapshot) {
  const Catalogue& catalogue = control.fleet.catalogue();
  const CatalogueEntry* entry = catalogue.find(snapshot != nullptr ? snapshot->pipeline : name);
  if (snapshot != nullptr &&
      (entry == nullptr || entry->pipeline.backend_name() != snapshot->backend)) {
    throw Error{Code::not_found, "the snapshot's pipeline " + in_quotes(snapshot->pipeline) +
                                     " is no longer in the server's settings"};
  }
  if (entry == nullptr && name != "base") {
    throw Error{Code::not_found,
                "template " + in_quotes(name) + " not found: it is no snapshot and no pipeline" +
                    host::suggestion(name, catalogue.names(), "the pipelines are")};
  }
  return entry != nullptr ? *entry : catalogue.at(default_name);
}

bool names_a_pipeline(const ControlContext& control, std::string_view name) {
  return name == "base" || control.fleet.catalogue().find(name) != nullptr;
}

std::int64_t seconds_in(const ControlRequest& request, const char* key, std::int64_t usual) {
  FieldReader{request.body}.optional(key, usual, "", timeout_rules);
  return usual;
}

bool keeps_memory(const ControlRequest& request) {
  bool memory = true;
  FieldReader{request.body}.optional("memory", memory);
  return memory;
}

SandboxRef running_sandbox(const ControlContext& control, const ControlRequest& request) {
  SandboxRef sandbox = control.sandboxes.at(request.id());
  if (sandbox->is_paused()) {
    throw Error{Code::not_found, "the sandbox is paused; connect to it first"};
  }
  return sandbox;
}

}  // namespace

Response create_sandbox(const ControlContext& control, const ControlRequest& request) {
  refuse_what_is_not_served(request.body);
  auto wanted = from_object<NewSandbox>(request.body);
  Notes& notes = wanted.notes;
  notes.auto_resume = wanted.auto_resume.enabled;
  const SnapshotRef snapshot = names_a_pipeline(control, notes.template_id)
                                   ? nullptr
                                   : control.snapshots.find(notes.template_id, request.tenant());
  CreateRequest creation{.entry = entry_for(control, notes.template_id, snapshot.get()),
                         .cancel_fd = request.cancel_fd()};
  request.exchange.access().check_pipeline(creation.entry);
  creation.model.tenant = request.tenant();
  FieldReader{wanted.network}.optional("allowPublicTraffic", creation.model.public_ports);
  if (const NetworkLimit limit = limit_in(wanted.network, notes.has_internet);
      creation.entry.has_network_rules() && !(limit.allow.empty() && limit.deny.empty())) {
    creation.network = to_object(SetNetworkRules{.limit = limit});
  } else if (!limit.allow.empty() || std::ssize(limit.deny) > (notes.has_internet ? 0 : 1)) {
    throw Error{Code::unsupported, "the pipeline " + in_quotes(creation.entry.name) +
                                       " has no network rules; add \"network\" to it"};
  }
  if (snapshot) {
    creation.contents = [&] { return control.snapshots.contents_of(*snapshot); };
    creation.model.resolved = snapshot->resolved;
    notes.env.insert(snapshot->env.begin(), snapshot->env.end());
  }
  const std::int64_t seconds =
      wanted.timeout.value_or(request.is_v2() ? default_timeout_seconds : v1_timeout_seconds);
  return http::json_response(
      201, connection_info(*create_sandboxes(control, creation, notes, seconds).front(), control,
                           request));
}

Response fork_sandbox(const ControlContext& control, const ControlRequest& request) {
  const auto wanted = from_object<ForkSandboxBody>(request.body);
  const SandboxRef source = control.sandboxes.at(request.id());
  const ServedEnvironment::Use use{source->served(), [&] { request.exchange.cancel(); }};
  const CatalogueEntry& own = *source->served()->catalogue_entry();
  const CatalogueEntry& entry = control.fleet.catalogue().successor_of(own);
  request.exchange.access().check_pipeline(entry);
  const auto gather = [&] {
    return Contents::of(use, {entry, control.fleet.scratch(), {}, request.cancel_fd()});
  };
  const CreateRequest creation{.entry = entry,
                               .count = wanted.count,
                               .model = model_for_fork(use, entry),
                               .contents = gather,
                               .network = network_for_fork(*use, own, entry),
                               .restarts = processes_of(use, request.cancel_fd()).restarts,
                               .cancel_fd = request.cancel_fd()};
  json::array forks;
  for (const SandboxRef& fork :
       create_sandboxes(control, creation, source->notes(), wanted.timeout)) {
    forks.push_back(json::object{{"sandbox", connection_info(*fork, control, request)}});
  }
  return http::json_response(201, forks);
}

Response create_snapshot(const ControlContext& control, const ControlRequest& request) {
  const SandboxRef source = control.sandboxes.at(request.id());
  std::optional<std::string> name;
  FieldReader{request.body}.optional("name", name);
  if (name && names_a_pipeline(control, *name)) {
    throw Error{Code::invalid_argument,
                in_quotes(*name) + " names a pipeline; choose another name"};
  }
  const ServedEnvironment::Use use{source->served(), [&] { request.exchange.cancel(); }};
  return http::json_response(
      201, view_of(*control.snapshots.take(*source, use, name, request.cancel_fd())));
}

Response delete_snapshot(const ControlContext& control, const ControlRequest& request) {
  control.snapshots.remove(request.head().segments.at(1), request.tenant());
  return {204};
}

Response connect_sandbox(const ControlContext& control, const ControlRequest& request) {
  const std::int64_t seconds = seconds_in(request, "timeout", default_timeout_seconds);
  const SandboxRef sandbox = control.sandboxes.at(request.id());
  if (!keeps_memory(request) && sandbox->is_paused()) {
    sandbox->resume(seconds);
    sandbox->pause(/*keeps_memory=*/false);
  }
  const bool resumed = sandbox->resume(seconds);
  control.sandboxes.wake_reaper();
  return http::json_response(resumed ? 201 : 200, connection_info(*sandbox, control, request));
}

Response kill_sandbox(const ControlContext& control, const ControlRequest& request) {
  control.fleet.remove(control.sandboxes.at(request.id())->id());
  return {204};
}

Response set_timeout(const ControlContext& control, const ControlRequest& request) {
  std::int64_t seconds = 0;
  FieldReader{request.body}.required("timeout", seconds);
  running_sandbox(control, request)
      ->set_expiry(std::min(seconds, timeout_rules.max), /*may_shorten=*/true);
  control.sandboxes.wake_reaper();
  return {204};
}

Response refresh_sandbox(const ControlContext& control, const ControlRequest& request) {
  constexpr std::int64_t shortest = 15;
  running_sandbox(control, request)
      ->set_expiry(std::max(seconds_in(request, "duration", 0), shortest), /*may_shorten=*/false);
  return {204};
}

Response pause_sandbox(const ControlContext& control, const ControlRequest& request) {
  if (!control.sandboxes.at(request.id())->pause(keeps_memory(request))) {
    throw Error{Code::already_exists, "the sandbox is already paused"};
  }
  return {204};
}

}  // namespace envhost::server::e2b
