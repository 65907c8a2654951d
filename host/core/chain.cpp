#include "host/core/chain.hpp"

#include <envhost/operations/commands.hpp>
#include <envhost/operations/environment.hpp>

#include "host/core/loader.hpp"

namespace envhost::host {
namespace {

bool wants_deriving(const Describe::Result& backend) {
  return !backend.traits.value_or(Traits{}).complete &&
         std::ranges::count(backend.operations, ExecuteCommand::about.name, &Description::name) !=
             0;
}

Stage deriving_stage(const Stage& backend, const LayerPlace& place) {
  const std::filesystem::path file = find_plugin("derive", {place.guest_dir / "plugins"});
  Stage stage{&load_plugin(file), file, {{"backend", backend.plugin->name}}};
  for (const auto& [key, kind] : {std::pair{"env", json::kind::object},
                                  {"shell", json::kind::string},
                                  {"allow_users", json::kind::array}}) {
    if (const json::value* value = backend.settings.if_contains(key);
        value != nullptr && value->kind() == kind) {
      stage.settings[key] = *value;
    }
  }
  return stage;
}

}  // namespace

Describe::Result Chain::open(const Pipeline& pipeline, const LayerPlace& place, EventLog& events) {
  if (pipeline.stages.empty()) {
    throw Error{Code::invalid_argument, "a pipeline must end in exactly one backend"};
  }
  StatusEvent event{.environment_type = pipeline.stages.back().plugin->name};
  events.add(StatusEvent::type, to_object(event));
  Describe::Result described;
  const auto add = [&](const Stage& stage) {
    const OpenLayer* next = layers_.empty() ? nullptr : layers_.back().get();
    layers_.push_back(std::make_unique<OpenLayer>(stage, place, events, next));
    described = layers_.back()->describe(described.traits.value_or(Traits{}));
  };
  for (auto stage = pipeline.stages.rbegin(); stage != pipeline.stages.rend(); ++stage) {
    try {
      add(*stage);
      if (is_backend(*stage->plugin)) {
        if (wants_deriving(described)) {
          add(deriving_stage(*stage, place));
        }
        backend_ = layers_.back().get();
      }
    } catch (...) {
      const Error error = current_error();
      event.status = Status::error;
      event.message = "cannot open " + in_quotes(stage->plugin->name) + ": " + error.what();
      events.add(StatusEvent::type, to_object(event));
      close(Closing::destroy);
      throw Error{error.code(), *event.message};
    }
  }
  return described;
}

Result Chain::call(const Call& call, Depth depth) const {
  if (layers_.empty()) {
    throw Error{Code::unavailable, "the environment is closed"};
  }
  return call_layer((depth == Depth::backend ? backend_ : layers_.back().get())->entrance(), call);
}

void Chain::close(Closing how) {
  for (; !layers_.empty(); layers_.pop_back()) {
    layers_.back()->close(how);
  }
}

}  // namespace envhost::host
