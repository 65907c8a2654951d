#include "host/core/environment.hpp"

#include <atomic>
#include <cctype>

#include "host/core/chain.hpp"
#include "host/core/folders.hpp"
#include "host/core/interned.hpp"
#include "host/core/log.hpp"
#include "host/core/validator.hpp"
#include "text/random_id.hpp"

namespace envhost::host {
namespace {

constexpr std::size_t longest_session = 64;
constexpr std::size_t longest_execution_id = 256;

// Plugins put the session's name in the names of files and containers.
void check_session(std::string_view session) {
  const bool plain = std::ranges::all_of(session, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
  if (!plain || session.empty() || session.size() > longest_session || session.starts_with('.')) {
    throw Error{Code::invalid_argument,
                in_quotes(session) +
                    " cannot name a session: use 1 to 64 letters, digits, -, _ and ., with no dot "
                    "first"};
  }
}

Description with_context_keys(Description operation) {
  operation.input_schema.emplace("type", "object");
  json::value& properties = operation.input_schema["properties"];
  json::object& keys =
      properties.is_object() ? properties.get_object() : properties.emplace_object();
  if (operation.takes_user) {
    keys["user"] = {{"type", "string"}, {"description", "Whom to act as, if the settings allow."}};
  }
  keys["executionId"] = {{"type", "string"},
                         {"description", "Your name for this call in events and records."}};
  return operation;
}

// What a pipeline offers. Its schemas take far more memory than all else in an idle environment.
struct Offering {
  explicit Offering(std::vector<Description> all) {
    // A backend that forwards to another host offers wait_events itself, with that host's events.
    answers_wait_events = std::ranges::count(all, WaitEvents::about.name, &Description::name) == 0;
    if (answers_wait_events) {
      all.push_back(description_of<WaitEvents>());
    }
    for (Description& operation : all) {
      // If two operations share a name, the later one wins, since it is the outer layer's.
      std::erase_if(operations, [&](const auto& old) { return old.name == operation.name; });
      if (operation.audience == Audience::internal || internal.contains(operation.name)) {
        internal.insert(operation.name);
      } else {
        check_schema(operation.input_schema, "the input schema of " + in_quotes(operation.name));
        operations.push_back(with_context_keys(std::move(operation)));
      }
    }
  }

  bool answers_wait_events = true;
  std::vector<Description> operations;
  std::set<std::string, std::less<>> internal{std::string{Describe::about.name},
                                              std::string{Prepare::about.name}};
};

json::object validated(json::object arguments, const Description& operation) {
  json::value tree = std::move(arguments);
  if (const auto violation = validate(tree, operation.input_schema)) {
    const std::string key =
        violation->path.empty() ? "" : ": " + in_quotes(dotted(violation->path));
    throw Error{Code::invalid_argument, operation.name + key + ' ' + violation->problem};
  }
  return std::move(tree.get_object());
}

void move_keys_to_context(Request& request, const Description& operation) {
  if (const std::string_view id = text_at(request.arguments, "executionId"); !id.empty()) {
    request.context.execution_id = id;
  }
  request.arguments.erase("executionId");
  if (request.context.execution_id.size() > longest_execution_id) {
    throw Error{Code::invalid_argument, "\"executionId\" must be at most 256 bytes long"};
  }
  if (request.context.execution_id.empty()) {
    request.context.execution_id = random_id();
  }
  if (operation.takes_user && request.arguments.contains("user")) {
    request.context.user = text_at(request.arguments, "user");
    request.arguments.erase("user");
  }
}

// Events are numbered from this, so that no run repeats the numbers of an earlier one.
std::int64_t microseconds_since_1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds{1};
}

// Counts a call as in flight until the slot is destroyed.
class CallSlot {
 public:
  explicit CallSlot(std::atomic<std::int64_t>& taken) : taken_{&taken} {
    if (++taken > limits::calls_in_flight) {
      --taken;
      throw Error{Code::busy, std::to_string(limits::calls_in_flight) +
                                  " calls are running already; wait for one to end, or cancel it"};
    }
  }
  CallSlot(const CallSlot&) = delete;
  CallSlot& operator=(const CallSlot&) = delete;
  ~CallSlot() { --*taken_; }

 private:
  std::atomic<std::int64_t>* taken_;
};

}  // namespace

struct Environment::State {
  explicit State(const EnvironmentOptions& options)
      : events{options.on_event, options.most_events, microseconds_since_1970()},
        on_call{options.on_call} {}

  [[nodiscard]] Error unknown_operation_error(std::string_view operation) const {
    if (offering->internal.contains(operation)) {
      return {Code::unsupported, in_quotes(operation) + " is internal: only plugins may call it"};
    }
    Names names;
    for (const Description& known : offering->operations) {
      names.push_back(known.name);
    }
    return {Code::unsupported, "there is no operation " + in_quotes(operation) +
                                   suggestion(operation, names, "there are")};
  }

  Result run(Request request, const Description& operation) {
    request.arguments = validated(std::move(request.arguments), operation);
    move_keys_to_context(request, operation);
    const CallSlot slot{in_flight};
    if (request.operation == WaitEvents::about.name && offering->answers_wait_events) {
      return to_object(events.wait(from_object<WaitEvents>(request.arguments), request.context,
                                   request.cancel_fd));
    }
    return chain.call({.operation = request.operation,
                       .arguments = std::move(request.arguments),
                       .context = to_object(request.context),
                       .input = request.input,
                       .output = request.output,
                       .cancel_fd = request.cancel_fd});
  }

  EventLog events;
  std::function<void(const CallOutcome&)> on_call;
  Chain chain;
  Traits traits;
  std::shared_ptr<const Offering> offering;
  std::atomic<std::int64_t> in_flight = 0;
};

Environment::Environment(const Pipeline& pipeline, const EnvironmentOptions& options)
    : state_{std::make_unique<State>(options)} {
  check_session(options.session);
  StringMap secrets = pipeline.secret_variables;
  const bool lasting = !options.lasting_state_dir.empty();
  const LayerSetup setup{
      .environment_id = options.id.empty() ? random_id() : options.id,
      .session = options.session,
      .workspace = pipeline.workspace,
      .workspace_state_dir = lasting ? options.lasting_state_dir : workspace_state_dir(pipeline),
      .guest_dir = pipeline.installation.library_dir,
      .lasting = lasting,
      .settings_file = pipeline.settings_file,
      .state_root = pipeline.installation.state_dir,
      .secret_variables = to_text(to_json(secrets))};
  auto [all, traits] = state_->chain.open(pipeline, setup, state_->events);
  state_->traits = std::move(traits).value_or(Traits{});
  static Interned<Offering> known;
  state_->offering = known.get(state_->chain.description(),
                               [&, &operations = all] { return Offering{std::move(operations)}; });
}

Environment::~Environment() = default;

const std::vector<Description>& Environment::operations() const {
  return state_->offering->operations;
}

const Traits& Environment::traits() const { return state_->traits; }

const Description* Environment::find(std::string_view operation) const {
  const auto found = std::ranges::find(operations(), operation, &Description::name);
  return found != operations().end() ? &*found : nullptr;
}

Result Environment::call(Request request) {
  const Description* operation = find(request.operation);
  if (operation == nullptr) {
    throw state_->unknown_operation_error(request.operation);
  }
  const auto report = [&, start = Clock::now()](std::optional<Code> failure) {
    if (state_->on_call) {
      state_->on_call({operation->name, failure, Clock::now() - start});
    }
  };
  Result result;
  try {
    result = state_->run(std::move(request), *operation);
  } catch (...) {
    report(current_error().code());
    throw;
  }
  report({});
  return result;
}

Result Environment::call_directly(Call call, Depth depth) {
  call.context = to_object(Context{.execution_id = random_id()});
  return state_->chain.call(call, depth);
}

void Environment::prepare(int cancel_fd) {
  try {
    state_->chain.call({.operation = Prepare::about.name,
                        .context = to_object(Context{.execution_id = random_id()}),
                        .cancel_fd = cancel_fd});
  } catch (...) {
    const Error error = current_error();
    const bool expected = error.code() == Code::unsupported || error.code() == Code::cancelled;
    log(expected ? LogLevel::debug : LogLevel::warning,
        std::string{"cannot prepare the environment: "} + error.what());
  }
}

void Environment::close(Closing how) { state_->chain.close(how); }

}  // namespace envhost::host
