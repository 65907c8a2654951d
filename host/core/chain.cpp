#include "core/chain.hpp"

#include <envhost/operations/environment.hpp>

namespace envhost::host {

std::vector<Description> Chain::open(const Pipeline& pipeline, const LayerPlace& place,
                                     EventLog& events) {
  if (pipeline.stages.empty()) {
    throw Error{Code::invalid_argument, "a pipeline must end in exactly one backend"};
  }
  StatusEvent event{.environment_type = pipeline.stages.back().plugin->name};
  events.add(StatusEvent::type, to_object(event));
  std::vector<Description> operations;
  for (auto stage = pipeline.stages.rbegin(); stage != pipeline.stages.rend(); ++stage) {
    try {
      const OpenLayer* next = layers_.empty() ? nullptr : layers_.back().get();
      layers_.push_back(std::make_unique<OpenLayer>(*stage, place, events, next));
      operations = layers_.back()->describe();
    } catch (...) {
      const Error error = current_error();
      event.status = Status::error;
      event.message = "cannot open " + in_quotes(stage->plugin->name) + ": " + error.what();
      events.add(StatusEvent::type, to_object(event));
      close(Closing::destroy);
      throw Error{error.code(), *event.message};
    }
  }
  return operations;
}

Result Chain::call(const Call& call, Depth depth) const {
  if (layers_.empty()) {
    throw Error{Code::unavailable, "the environment is closed"};
  }
  return call_layer((depth == Depth::backend ? layers_.front() : layers_.back())->entrance(), call);
}

void Chain::close(Closing how) {
  for (; !layers_.empty(); layers_.pop_back()) {
    layers_.back()->close(how);
  }
}

}  // namespace envhost::host
