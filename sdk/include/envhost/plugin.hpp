// Write a plugin in C++: derive from Middleware or Backend, then name it with ENVHOST_PLUGIN.
#pragma once

#include <envhost/bridge.hpp>
#include <envhost/operation.hpp>
#include <memory>

namespace envhost {

enum class LogLevel : std::uint8_t {
  debug = ENVHOST_LOG_DEBUG,
  info = ENVHOST_LOG_INFO,
  warning = ENVHOST_LOG_WARNING,
  error = ENVHOST_LOG_ERROR,
};

enum class Closing : std::uint8_t {
  detach = ENVHOST_CLOSE_DETACH,
  destroy = ENVHOST_CLOSE_DESTROY,
};

// What a layer is opened with; abi.h explains each part. Safe to copy and to use from any thread.
struct Setup {
  const envhost_host* host;
  const envhost_layer* next;
  json::object settings;
  std::string environment_id;
  std::string session;
  std::string workspace;
  std::string state_dir;
  std::string guest_dir;
  bool lasting = false;
  std::string settings_file{};
  std::string state_root{};
  StringMap secret_variables{};

  // A variable that the host keeps from commands, such as ENVHOST_TOKEN. getenv does not find it.
  [[nodiscard]] std::optional<std::string> secret(const std::string& name) const {
    const auto found = secret_variables.find(name);
    return found != secret_variables.end() ? std::optional{found->second} : std::nullopt;
  }

  void emit(std::string_view type, const json::object& fields) const {
    host->emit(host->self, bytes_of(type), bytes_of(to_text(fields)));
  }

  void log(LogLevel level, std::string_view message) const {
    host->log(host->self, static_cast<std::uint32_t>(level), bytes_of(message));
  }
};

class Layer {
 public:
  // A plugin with settings names its own struct (fields.hpp) here.
  using Settings = Nothing;

  explicit Layer(Setup setup) : setup_{std::move(setup)} {}
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  // Gets every operation that was not offered by name. Runs on many threads at once.
  virtual Result call(Call& call) = 0;
  // Runs once, with no call in flight. It is this layer's last chance to call the next layer.
  virtual void close(Closing /*how*/) {}

  Result dispatch(Call& request) {
    if (request.operation == Describe::about.name) {
      return to_object(describe(request));
    }
    const auto offered = handlers_.find(request.operation);
    return offered != handlers_.end() ? offered->second(request) : call(request);
  }

 protected:
  [[nodiscard]] const Setup& setup() const { return setup_; }

  // May change how an operation of the layers below is described.
  virtual void amend(Description& /*inherited*/) const {}

  // Sets this layer's traits. A backend starts from the safe defaults, and a middleware from what
  // the layers below it declared.
  virtual void declare_traits(Traits& /*traits*/) const {}

  // Lists an operation that call() answers. Call declare() and offer() only in the constructor.
  template <class Operation>
  void declare() {
    declared_.push_back(description_of<Operation>());
  }

  // Lists an operation that is known only at run time.
  void declare(Description description) { declared_.push_back(std::move(description)); }

  // Lists an operation and answers it with `function`, an Operation::Result(Operation, Call&).
  template <class Operation, class Function>
  void offer(Function function) {
    declare<Operation>();
    handlers_.emplace(Operation::about.name, handler_of<Operation>(std::move(function)));
  }

 private:
  [[nodiscard]] Describe::Result describe(const Call& request) const {
    Describe::Result all;
    if (setup_.next != nullptr) {
      all = from_object<Describe::Result>(call_layer(*setup_.next, request).object());
    }
    declare_traits(all.traits ? *all.traits : all.traits.emplace());
    for (Description& inherited : all.operations) {
      amend(inherited);
    }
    for (const Description& own : declared_) {
      std::erase_if(all.operations, [&](const Description& old) { return old.name == own.name; });
      all.operations.push_back(own);
    }
    return all;
  }

  Setup setup_;
  std::vector<Description> declared_;
  std::map<std::string_view, Handler> handlers_;
};

class Middleware : public Layer {
 public:
  static constexpr std::uint32_t kind = ENVHOST_KIND_MIDDLEWARE;
  using Layer::Layer;

  Result call(Call& call) override { return next(call); }

 protected:
  // NOLINTNEXTLINE(modernize-use-nodiscard): many results do not matter
  Result next(const Call& call) const { return call_layer(*setup().next, call); }

  // The operations and traits of the layers below.
  [[nodiscard]] Describe::Result describe_next() const {
    return from_object<Describe::Result>(next({.operation = Describe::about.name}).object());
  }
};

class Backend : public Layer {
 public:
  static constexpr std::uint32_t kind = ENVHOST_KIND_BACKEND;
  using Layer::Layer;

  Result call(Call& call) override {
    throw Error{Code::unsupported, "this backend does not offer " + in_quotes(call.operation)};
  }
};

// Exposes a Layer through the C ABI. ENVHOST_PLUGIN instantiates it.
template <class Plugin>
class Exported {
 public:
  static const envhost_plugin* manifest(const char* name, const char* version,
                                        const char* summary) {
    static const std::string schema =
        to_text(schema_of<typename Plugin::Settings>(Direction::input));
    static const envhost_plugin plugin{.struct_size = sizeof(envhost_plugin),
                                       .abi_major = ENVHOST_ABI_MAJOR,
                                       .abi_minor = ENVHOST_ABI_MINOR,
                                       .kind = Plugin::kind,
                                       .name = name,
                                       .version = version,
                                       .summary = summary,
                                       .settings_schema = schema.c_str(),
                                       .open = open};
    return &plugin;
  }

 private:
  explicit Exported(const Setup& setup) : setup_{setup}, plugin_{setup} {}

  static envhost_status open(const envhost_setup* raw, const envhost_sink* errors,
                             const envhost_layer** layer) noexcept {
    try {
      Setup setup{.host = raw->host,
                  .next = raw->next,
                  .settings = parse_object(view_of(raw->settings)),
                  .environment_id = std::string{view_of(raw->environment_id)},
                  .session = std::string{view_of(raw->session)},
                  .workspace = std::string{view_of(raw->workspace)},
                  .state_dir = std::string{view_of(raw->state_dir)},
                  .guest_dir = std::string{view_of(raw->guest_dir)}};
      if (ENVHOST_HAS_FIELD(envhost_setup, raw, state_root)) {
        setup.lasting = (raw->flags & ENVHOST_SETUP_LASTING) != 0;
        setup.settings_file = view_of(raw->settings_file);
        setup.state_root = view_of(raw->state_root);
      }
      if (ENVHOST_HAS_FIELD(envhost_setup, raw, secret_variables)) {
        from_json(parse_object(view_of(raw->secret_variables)), setup.secret_variables, "secrets");
      }
      *layer = &(new Exported{setup})->layer_;
      return ENVHOST_OK;
    } catch (...) {
      return report_current_error(*errors);
    }
  }

  static envhost_status call(void* opaque, const envhost_call* raw) noexcept {
    Layer& layer = static_cast<Exported*>(opaque)->plugin_;
    return answer_call(*raw, [&](Call& request) { return layer.dispatch(request); });
  }

  static void close(void* opaque, std::uint32_t how) noexcept {
    const std::unique_ptr<Exported> self{static_cast<Exported*>(opaque)};
    try {
      Layer& layer = self->plugin_;
      layer.close(how == ENVHOST_CLOSE_DESTROY ? Closing::destroy : Closing::detach);
    } catch (...) {
      self->setup_.log(LogLevel::warning, current_error().what());
    }
  }

  Setup setup_;
  Plugin plugin_;
  envhost_layer layer_{sizeof(envhost_layer), this, call, close};
};

}  // namespace envhost

#define ENVHOST_PLUGIN(Class, name, version, summary)                  \
  extern "C" const envhost_plugin* envhost_plugin_entry() {            \
    return envhost::Exported<Class>::manifest(name, version, summary); \
  }
