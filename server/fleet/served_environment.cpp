#include "server/fleet/served_environment.hpp"

#include "host/core/log.hpp"

namespace envhost::host::service {

Error no_such_environment(std::string_view id) {
  return {Code::not_found,
          "there is no environment " + in_quotes(id) +
              "; it may have been deleted, and GET /v1/environments lists the rest"};
}

ServedEnvironment::ServedEnvironment(const Commons& commons, const Offer* offer, Record record,
                                     std::optional<EnvironmentFolder> folder, Standing standing)
    : commons_{commons},
      offer_{offer},
      id_{record.id},
      folder_{std::move(folder)},
      is_spare_{standing == Standing::spare},
      record_{std::move(record)} {
  if (offer_ == nullptr) {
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
    if (served_->uses_.size() >= served_->commons_.max_calls) {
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
  const std::scoped_lock lock{opening_};
  if (!environment_) {
    open_layers();
    // A backend starts as its settings say, and not as it was left.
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
  if (offer_ == nullptr) {
    throw Error{Code::unavailable, summary().message.value_or("")};
  }
  Pipeline pipeline = offer_->pipeline;
  json::object settings = record().settings;
  // The environment was made as a sandbox, and stays one though its pipeline no longer isolates.
  if (!offer_->traits.isolated && !settings.empty()) {
    if (!offer_->traits.sandbox_settings) {
      throw Error{Code::unavailable,
                  "this environment was made as a sandbox, but its pipeline no longer isolates "
                  "commands; restore the pipeline's settings, or delete the environment"};
    }
    settings.insert(offer_->traits.sandbox_settings->begin(),
                    offer_->traits.sandbox_settings->end());
  }
  for (const auto& setting : settings) {
    pipeline.stages.back().settings[setting.key()] = setting.value();
  }
  EnvironmentOptions options{.on_event = [this](const json::object& event) { take_event(event); },
                             .on_call = [this](const CallOutcome& call) { take_outcome(call); }};
  if (folder_) {
    options.id = id_;
    options.most_events = 512;  // there are hundreds of such environments
    options.lasting_state_dir = folder_->state();
    if (offer_->gives_own_folder()) {
      pipeline.workspace = folder_->workspace();
      pipeline.stages.back().settings["workspace"] = pipeline.workspace;
    }
  } else {
    options.session = commons_.default_session;
  }
  environment_.emplace(pipeline, options);
}

void ServedEnvironment::take_event(const json::object& event) {
  const std::string_view type = text_at(event, "type");
  if (type == StatusEvent::type) {
    auto status = from_object<StatusEvent>(event);
    if (status.status == Status::disconnected || status.status == Status::error) {
      was_ever_lost_ = true;
      if (is_spare_) {
        commons_.on_spare_lost();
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
  commons_.events.add(type, fields);
}

void ServedEnvironment::claim(Record record) {
  const std::scoped_lock lock{mutex_};
  record_ = std::move(record);
  last_use_ = Clock::now();
  is_spare_ = false;
  if (status_.status != Status::initializing) {
    publish(StatusEvent::type, to_object(StatusEvent{status_}));
  }
}

void ServedEnvironment::take_outcome(const CallOutcome& outcome) {
  commons_.metrics.count_call(outcome);
  const bool stops = outcome.operation == StopEnvironment::about.name;
  if (!outcome.failure && (stops || outcome.operation == StartEnvironment::about.name)) {
    amend([stops](Record& record) { record.stopped = stops; });
  }
}

Summary ServedEnvironment::summary() const {
  const std::scoped_lock lock{mutex_};
  return {
      id_, record_.pipeline, record_.created, status_.status, status_.message, record_.forked_from};
}

Record ServedEnvironment::record() const {
  const std::scoped_lock lock{mutex_};
  return record_;
}

bool ServedEnvironment::is_stopped() const {
  const std::scoped_lock lock{mutex_};
  return record_.stopped.value_or(false);
}

void ServedEnvironment::amend(const std::function<void(Record&)>& change) {
  const std::scoped_lock turn{amending_};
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

void ServedEnvironment::condemn() {
  const std::scoped_lock turn{amending_};
  if (folder_) {
    folder_->mark_unfinished();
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
  const std::scoped_lock lock{opening_};
  if (how == Closing::destroy && folder_ && !environment_ && offer_ != nullptr) {
    open_layers();  // only they know what an earlier server left running
  }
  if (environment_) {
    environment_->close(how);
    environment_.reset();
  }
}

}  // namespace envhost::host::service
