#include "host/core/open_layer.hpp"

#include "host/core/log.hpp"

namespace envhost::host {

OpenLayer::OpenLayer(const Stage& stage, const LayerPlace& place, EventLog& events,
                     const OpenLayer* next)
    : name_{stage.plugin->name}, events_{&events} {
  const std::string settings = to_text(stage.settings);
  const std::string state_dir = place.workspace_state_dir / name_;
  const envhost_setup setup{.struct_size = sizeof(envhost_setup),
                            .host = &host_,
                            .next = next != nullptr ? &next->entrance_ : nullptr,
                            .settings = bytes_of(settings),
                            .environment_id = bytes_of(place.environment_id),
                            .session = bytes_of(place.session),
                            .workspace = bytes_of(place.workspace),
                            .state_dir = bytes_of(state_dir),
                            .guest_dir = bytes_of(place.guest_dir.native()),
                            .flags = place.lasting ? unsigned{ENVHOST_SETUP_LASTING} : 0U,
                            .settings_file = bytes_of(place.settings_file.native()),
                            .state_root = bytes_of(place.state_root.native()),
                            .secret_variables = bytes_of(place.secret_variables)};
  Outbound errors{nullptr, nullptr};
  errors.finish(stage.plugin->open(&setup, errors.sink(), &plugin_));
  if (plugin_ == nullptr || !ENVHOST_HAS_FIELD(envhost_layer, plugin_, close) ||
      plugin_->call == nullptr || plugin_->close == nullptr) {
    throw Error{Code::unsupported, "its layer needs a struct_size, a call and a close"};
  }
}

Describe::Result OpenLayer::describe(const Traits& below) {
  Result answer =
      call_layer(*plugin_, {.operation = Describe::about.name, .changes_workspace = false});
  auto described = from_object<Describe::Result>(answer.object());
  if (!described.traits) {
    answer.edit()["traits"] = to_object(described.traits.emplace(below));
  }
  description_ = answer.text();
  harmless_.emplace(Prepare::about.name);
  for (const Description& operation : described.operations) {
    if (operation.mutates()) {
      harmless_.erase(operation.name);
    } else {
      harmless_.insert(operation.name);
    }
  }
  return described;
}

void OpenLayer::close(Closing how) {
  if (const envhost_layer* layer = std::exchange(plugin_, nullptr)) {
    layer->close(layer->self, static_cast<std::uint32_t>(how));
  }
}

envhost_status OpenLayer::enter(void* opaque, const envhost_call* call) noexcept {
  const auto& self = *static_cast<const OpenLayer*>(opaque);
  if (!ENVHOST_HAS_FIELD(envhost_call, call, cancel_fd)) {
    return ENVHOST_INVALID_ARGUMENT;
  }
  const std::string_view operation = view_of(call->operation);
  if (operation == Describe::about.name) {
    return call->output->write(call->output->self, ENVHOST_CHANNEL_RESULT, self.description_.data(),
                               self.description_.size());
  }
  envhost_call marked = *call;
  marked.struct_size = sizeof marked;
  marked.flags &= ~unsigned{ENVHOST_CALL_MUTATES};
  if (!self.harmless_.contains(operation)) {
    marked.flags |= ENVHOST_CALL_MUTATES;
  }
  return self.plugin_->call(self.plugin_->self, &marked);
}

void OpenLayer::emit(void* opaque, envhost_bytes type, envhost_bytes fields) noexcept {
  try {
    static_cast<OpenLayer*>(opaque)->events_->add(view_of(type),
                                                  Document::borrowing(view_of(fields)).object());
  } catch (...) {
    const std::string message = std::string{"an event was lost: "} + current_error().what();
    write_log(opaque, ENVHOST_LOG_WARNING, bytes_of(message));
  }
}

void OpenLayer::write_log(void* opaque, std::uint32_t level, envhost_bytes message) noexcept {
  log(static_cast<LogLevel>(std::min<std::uint32_t>(level, ENVHOST_LOG_ERROR)),
      static_cast<OpenLayer*>(opaque)->name_ + ": " + std::string{view_of(message)});
}

}  // namespace envhost::host
