#include "server/fleet/served_environment.hpp"

#include "text/timestamp.hpp"

namespace envhost::server {

Error no_such_environment(std::string_view id) {
  return {Code::not_found,
          "there is no environment " + in_quotes(id) +
              "; it may have been deleted, and GET /v1/environments lists the rest"};
}

std::int64_t now_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
}

ServedEnvironment::ServedEnvironment(const FleetServices& services, const CatalogueEntry* entry,
                                     Record record, std::optional<EnvironmentFolder> folder,
                                     Ownership ownership)
    : services_{services},
      entry_{entry},
      id_{record.id},
      tenant_{record.tenant},
      folder_{std::move(folder)},
      is_spare_{ownership == Ownership::spare},
      record_{std::move(record)} {
  if (entry_ == nullptr) {
    status_.status = Status::error;
    status_.message =
        "the server's settings no longer have the pipeline " + in_quotes(record_.pipeline) +
        " with the backend " + in_quotes(record_.backend) +
        "; put it back. Deleting the environment without it leaves any container behind";
  }
}

ServedEnvironment::Use::Use(std::shared_ptr<ServedEnvironment> served, std::function<void()> cancel)
    : served_{std::move(served)} {
  {
    const std::scoped_lock lock{served_->mutex_};
    if (served_->retired_) {
      throw no_such_environment(served_->id_);
    }
    if (served_->uses_.size() >= served_->services_.max_calls) {
      throw Error{Code::busy, std::to_string(served_->uses_.size()) +
                                  " calls are running in this environment; wait for one to end, " +
                                  "or raise [server] max_calls_per_environment"};
    }
    place_ = served_->uses_.insert(served_->uses_.end(), std::move(cancel));
  }
  try {
    environment_ = &served_->open();
  } catch (...) {
    leave();
    throw;
  }
}

void ServedEnvironment::Use::leave() {
  const std::scoped_lock lock{served_->mutex_};
  served_->uses_.erase(place_);
  served_->last_use_ = Clock::now();
  served_->unused_.notify_all();
}

Environment& ServedEnvironment::open() {
  const std::scoped_lock lock{open_mutex_};
  if (!environment_) {
    open_layers();
    // A backend starts as its settings say, so the recorded stop or start is applied again.
    if (const std::optional<bool> stopped = record().stopped) {
      try {
        environment_.value().call_directly(*stopped ? Call{}.nested(StopEnvironment{.freeze = true})
                                                    : Call{}.nested(StartEnvironment{}),
                                           Depth::backend);
      } catch (const Error& error) {
        log(LogLevel::warning, error.what(), {{"environment", id_}});
      }
    }
  }
  return environment_.value();
}

void ServedEnvironment::open_layers() {
  if (entry_ == nullptr) {
    throw Error{Code::unavailable, summary().message.value_or("")};
  }
  host::Pipeline pipeline = entry_->pipeline;
  json::object settings = record().settings;
  // The environment was made as a sandbox, and stays one though its pipeline no longer isolates.
  if (!entry_->traits.isolated && !settings.empty() && entry_->traits.sandbox_settings) {
    settings.insert(entry_->traits.sandbox_settings->begin(),
                    entry_->traits.sandbox_settings->end());
  }
  const json::object resolved = record().resolved;
  settings.insert(resolved.begin(), resolved.end());
  for (const auto& setting : settings) {
    pipeline.stages.back().settings[setting.key()] = setting.value();
  }
  for (const auto& [name, value] : record().env) {
    json::object& backend = pipeline.stages.back().settings;
    backend.emplace("env", json::object{}).first->value().as_object()[name] = value;
  }
  host::EnvironmentOptions options{
      .on_event = [this](const json::object& event) { take_event(event); },
      .on_call = [this](const host::CallOutcome& call) { take_outcome(call); }};
  if (folder_) {
    options.id = id_;
    options.most_events = 512;  // there are hundreds of such environments
    options.lasting_state_dir = folder_->state();
    if (entry_->gives_own_folder()) {
      pipeline.workspace = folder_->workspace();
      pipeline.stages.back().settings["workspace"] = pipeline.workspace;
    }
  } else {
    options.session = services_.default_session;
  }
  environment_.emplace(pipeline, options);
  try {
    keep_offline(*environment_);
  } catch (const Error&) {
    environment_->close(Closing::detach);
    environment_.reset();
    throw;
  }
}

bool ServedEnvironment::is_made_offline() const {
  const std::optional<json::object>& offline = entry_->traits.offline_settings;
  const json::object settings = record().settings;
  return offline && std::ranges::all_of(*offline, [&](const auto& one) {
           return settings.contains(one.key()) && settings.at(one.key()) == one.value();
         });
}

// An environment that was made with no network must not gain one when its pipeline gets rules.
void ServedEnvironment::keep_offline(Environment& environment) {
  const std::optional<json::object>& offline = entry_->traits.offline_settings;
  if (!entry_->has_network_rules() || !offline || !is_made_offline()) {
    return;
  }
  environment.call_directly(
      Call{}.nested(SetNetworkRules{.limit = NetworkLimit{.deny = {"0.0.0.0/0"}}}),
      Depth::outermost);
  update_record([&](Record& record) {
    for (const auto& one : *offline) {
      record.settings.erase(one.key());
    }
  });
}

void ServedEnvironment::take_event(const json::object& event) {
  const std::string_view type = text_at(event, "type");
  if (type == StatusEvent::type) {
    auto status = from_object<StatusEvent>(event);
    if (status.status == Status::disconnected || status.status == Status::error) {
      was_ever_lost_ = true;
      if (is_spare_) {
        services_.on_spare_lost();
      }
    }
    const std::scoped_lock lock{mutex_};
    status_ = std::move(status);
  }
  if (!is_spare_) {
    publish(type, event);
  }
}

void ServedEnvironment::publish(std::string_view type, json::object fields) {
  fields["environmentId"] = id_;
  fields.erase("tenant");
  if (tenant_) {
    fields["tenant"] = *tenant_;
  }
  services_.events.add(type, fields);
}

void ServedEnvironment::claim(Record record) {
  const std::scoped_lock lock{mutex_};
  record.resolved = std::move(record_.resolved);
  tenant_ = record.tenant;
  record_ = std::move(record);
  last_use_ = Clock::now();
  is_spare_ = false;
  if (status_.status != Status::initializing) {
    publish(StatusEvent::type, to_object(StatusEvent{status_}));
  }
}

void ServedEnvironment::add_resolved(const json::object& settings) {
  const std::scoped_lock lock{mutex_};
  record_.resolved.insert(settings.begin(), settings.end());
}

void ServedEnvironment::take_outcome(const host::CallOutcome& outcome) {
  services_.metrics.count_call(outcome);
  const bool stops = outcome.operation == StopEnvironment::about.name;
  if (!outcome.failure && (stops || outcome.operation == StartEnvironment::about.name)) {
    update_record([stops](Record& record) { record.stopped = stops; });
  }
}

Summary ServedEnvironment::summary() const {
  const std::scoped_lock lock{mutex_};
  Summary summary{
      id_, record_.pipeline, record_.created, status_.status, status_.message, record_.forked_from};
  FieldReader{record_.options}.optional("image", summary.image);
  summary.labels = record_.labels.empty() ? std::nullopt : std::optional{record_.labels};
  summary.tenant = record_.tenant;
  if (const std::optional<std::int64_t>& end = record_.end_ms) {
    summary.expires = timestamp({*end / 1000, *end % 1000 * 1'000'000});
  }
  return summary;
}

bool ServedEnvironment::has_expired() const {
  const std::scoped_lock lock{mutex_};
  return record_.end_ms && *record_.end_ms <= now_ms();
}

Record ServedEnvironment::record() const {
  const std::scoped_lock lock{mutex_};
  return record_;
}

bool ServedEnvironment::is_stopped() const {
  const std::scoped_lock lock{mutex_};
  return record_.stopped.value_or(false);
}

void ServedEnvironment::update_record(const std::function<void(Record&)>& change) {
  const std::scoped_lock exclusive{record_mutex_};
  Record changed = record();
  change(changed);
  if (folder_) {
    folder_->update(changed);
  }
  const std::scoped_lock lock{mutex_};
  record_ = std::move(changed);
}

bool ServedEnvironment::retire_if_unused_since(Clock::time_point time) {
  const std::scoped_lock lock{mutex_};
  const bool retires = !retired_ && uses_.empty() && last_use_ <= time;
  retired_ = retired_ || retires;
  return retires;
}

void ServedEnvironment::mark_for_deletion() {
  const std::scoped_lock exclusive{record_mutex_};
  if (folder_) {
    folder_->uncommit();
  }
}

void ServedEnvironment::end(Closing how) {
  {
    std::unique_lock lock{mutex_};
    retired_ = true;
    for (const std::function<void()>& cancel : uses_) {
      cancel();
    }
    unused_.wait(lock, [this] { return uses_.empty(); });
  }
  const std::scoped_lock lock{open_mutex_};
  if (how == Closing::destroy && folder_ && !environment_ && entry_ != nullptr) {
    open_layers();  // only the layers know what an earlier server left running
  }
  if (environment_) {
    environment_->close(how);
    environment_.reset();
  }
}

}  // namespace envhost::server
