#include "host/core/chain.hpp"

#include <envhost/operations/commands.hpp>
#include <envhost/operations/environment.hpp>
#include <set>

#include "host/core/interned.hpp"
#include "host/core/loader.hpp"
#include "host/core/log.hpp"

namespace envhost::host {
namespace {

bool needs_derive(const Describe::Result& backend) {
  return !backend.traits.value_or(Traits{}).complete &&
         std::ranges::count(backend.operations, ExecuteCommand::about.name, &Description::name) !=
             0;
}

Stage derive_stage(const Stage& backend, const LayerSetup& setup) {
  const std::filesystem::path file = find_plugin("derive", {setup.guest_dir / "plugins"});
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

// One opened plugin, behind the thin layer through which the host and the plugin above call it.
class OpenLayer {
 public:
  // `events` and `next` must outlive the layer.
  OpenLayer(const Stage& stage, const LayerSetup& setup, EventLog& events, const OpenLayer* next);
  OpenLayer(const OpenLayer&) = delete;
  OpenLayer& operator=(const OpenLayer&) = delete;

  // What callers call. It sets ENVHOST_CALL_MUTATES from the description, whatever they claimed.
  [[nodiscard]] const envhost_layer& entry_point() const { return entry_point_; }

  // Asks the plugin for its operations and traits. A plugin that declares no traits inherits those
  // of the layer below. Call this once, before any other call.
  Describe::Result describe(const Traits& below);

  // What that gave, as JSON.
  [[nodiscard]] const std::string& description() const { return described_->text; }

  void close(Closing how);
  ~OpenLayer() { close(Closing::destroy); }

 private:
  struct Described {
    std::string text;
    std::set<std::string, std::less<>> non_mutating;  // operations that leave the workspace alone
  };

  static envhost_status enter(void* opaque, const envhost_call* call) noexcept;
  static void emit(void* opaque, envhost_bytes type, envhost_bytes fields) noexcept;
  static void write_log(void* opaque, std::uint32_t level, envhost_bytes message) noexcept;

  std::string name_;
  bool is_backend_;
  EventLog* events_;
  envhost_host host_{sizeof(envhost_host), this, emit, write_log};
  envhost_layer entry_point_{sizeof(envhost_layer), this, enter, [](void*, std::uint32_t) {}};
  const envhost_layer* plugin_ = nullptr;
  std::shared_ptr<const Described> described_;
};

OpenLayer::OpenLayer(const Stage& stage, const LayerSetup& setup, EventLog& events,
                     const OpenLayer* next)
    : name_{stage.plugin->name}, is_backend_{next == nullptr}, events_{&events} {
  const std::string settings = to_text(stage.settings);
  const std::string state_dir = setup.workspace_state_dir / name_;
  const envhost_setup abi_setup{.struct_size = sizeof(envhost_setup),
                                .host = &host_,
                                .next = next != nullptr ? &next->entry_point_ : nullptr,
                                .settings = bytes_of(settings),
                                .environment_id = bytes_of(setup.environment_id),
                                .session = bytes_of(setup.session),
                                .workspace = bytes_of(setup.workspace),
                                .state_dir = bytes_of(state_dir),
                                .guest_dir = bytes_of(setup.guest_dir.native()),
                                .flags = setup.lasting ? unsigned{ENVHOST_SETUP_LASTING} : 0U,
                                .settings_file = bytes_of(setup.settings_file.native()),
                                .state_root = bytes_of(setup.state_root.native()),
                                .secret_variables = bytes_of(setup.secret_variables)};
  Outbound errors{nullptr, nullptr};
  errors.finish(stage.plugin->open(&abi_setup, errors.sink(), &plugin_));
  if (plugin_ == nullptr || !ENVHOST_HAS_FIELD(envhost_layer, plugin_, close) ||
      plugin_->call == nullptr || plugin_->close == nullptr) {
    throw Error{Code::unsupported, "its layer needs a struct_size, a call and a close"};
  }
}

Describe::Result OpenLayer::describe(const Traits& below) {
  Result answer =
      call_layer(*plugin_, {.operation = Describe::about.name, .changes_workspace = false});
  auto described = from_object<Describe::Result>(answer.object());
  Traits& traits = described.traits ? *described.traits : described.traits.emplace(below);
  // A middleware may drop a report from a result, and must not see a call twice.
  traits.reports_changes = traits.reports_changes && is_backend_;
  answer.edit()["traits"] = to_object(traits);
  static Interned<Described> known;
  const std::string text{answer.text()};
  described_ = known.get(text, [&] {
    Described made{text, {std::string{Prepare::about.name}}};
    for (const Description& operation : described.operations) {
      if (operation.mutates()) {
        made.non_mutating.erase(operation.name);
      } else {
        made.non_mutating.insert(operation.name);
      }
    }
    return made;
  });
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
    return call->output->write(call->output->self, ENVHOST_CHANNEL_RESULT,
                               self.description().data(), self.description().size());
  }
  envhost_call marked = *call;
  marked.struct_size = sizeof marked;
  marked.flags &= ~unsigned{ENVHOST_CALL_MUTATES};
  if (!self.described_->non_mutating.contains(operation)) {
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

Chain::Chain() = default;
Chain::~Chain() { close(Closing::destroy); }

Describe::Result Chain::open(const Pipeline& pipeline, const LayerSetup& setup, EventLog& events) {
  if (pipeline.stages.empty()) {
    throw Error{Code::invalid_argument, "a pipeline must end in exactly one backend"};
  }
  StatusEvent event{.environment_type = pipeline.stages.back().plugin->name};
  events.add(StatusEvent::type, to_object(event));
  Describe::Result described;
  const auto add = [&](const Stage& stage) {
    const OpenLayer* next = layers_.empty() ? nullptr : layers_.back().get();
    layers_.push_back(std::make_unique<OpenLayer>(stage, setup, events, next));
    described = layers_.back()->describe(described.traits.value_or(Traits{}));
  };
  for (auto stage = pipeline.stages.rbegin(); stage != pipeline.stages.rend(); ++stage) {
    try {
      add(*stage);
      if (is_backend(*stage->plugin)) {
        if (needs_derive(described)) {
          add(derive_stage(*stage, setup));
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

const std::string& Chain::description() const { return layers_.back()->description(); }

Result Chain::call(const Call& call, Depth depth) const {
  if (layers_.empty()) {
    throw Error{Code::unavailable, "the environment is closed"};
  }
  return call_layer((depth == Depth::backend ? backend_ : layers_.back().get())->entry_point(),
                    call);
}

void Chain::close(Closing how) {
  for (; !layers_.empty(); layers_.pop_back()) {
    layers_.back()->close(how);
  }
}

}  // namespace envhost::host
