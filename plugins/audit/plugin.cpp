// Records every operation, and keeps secrets out of the records and of commands' output.

#include <atomic>
#include <envhost/operations/network.hpp>
#include <envhost/operations/timeline.hpp>
#include <envhost/plugin.hpp>
#include <thread>

#include "log_file.hpp"
#include "paths/real_path.hpp"
#include "record.hpp"
#include "redaction/output.hpp"

namespace envhost::audit {
namespace {

// The [audit] table.
struct Settings {
  std::optional<std::string> file;
  std::vector<std::string> redact;
  bool append_only = false;

  void fields(auto& field) {
    field.optional("file", file, "The log; by default audit.jsonl in envhost's state.",
                   {.path = true, .keeps_state = true});
    field.optional("redact", redact, "Secret values to keep from the log and commands' output.");
    field.optional("append_only", append_only,
                   "Never rewrite a line: a change gets one before it runs and one after.");
  }
};

enum class Logging : std::uint8_t { never, afterwards, beforehand };

Logging logging_of(const Description& operation) {
  constexpr std::array<std::string_view, 3> exposing_files{"export_checkpoint", "locate_workspace",
                                                           "read_workspace"};
  if (operation.audience == Audience::internal && !operation.mutates() && !operation.gives_bytes &&
      std::ranges::find(exposing_files, operation.name) == exposing_files.end()) {
    return Logging::never;
  }
  return operation.read_only ? Logging::afterwards : Logging::beforehand;
}

// An open page asks for news every second, and an answer that lists nothing gets no line.
bool is_idle_poll(const Call& call, const Result& result) {
  return call.operation == ReadTimeline::about.name &&
         call.arguments.object().contains("unlessVersion") &&
         from_object<ReadTimeline::Result>(result.object()).entries.empty();
}

Secrets secrets_of(const Settings& settings, const Setup& setup) {
  std::vector<std::string> values = settings.redact;
  for (const auto& [name, value] : setup.secret_variables) {
    if (value.size() >= Secrets::fewest_bytes) {
      values.push_back(value.substr(0, Secrets::most_bytes));
    }
  }
  return Secrets{values};
}

// A served environment's own folder is deleted with it, and its log must outlast that.
std::string default_file(const Setup& setup) {
  return (setup.lasting ? setup.state_root : setup.state_dir) + "/audit.jsonl";
}

class Audit final : public Middleware {
 public:
  using Settings = audit::Settings;

  explicit Audit(const Setup& setup) : Middleware{setup} {
    const Result below = next({.operation = Describe::about.name});
    for (const Description& operation : from_object<Describe::Result>(below.object()).operations) {
      logging_[operation.name] = logging_of(operation);
    }
    logging_[std::string{Prepare::about.name}] = Logging::never;
    if (!setup.workspace.empty() &&
        (lies_in(log_.path().native(), setup.workspace) ||
         lies_in(real_path(log_.path()).native(), real_path(setup.workspace).native()))) {
      warn("the log " + in_quotes(log_.path().native()) +
           " lies in the workspace, where commands may change it; set [audit] file to a path "
           "outside");
    }
    // A served environment's connections are recorded by its own server.
    if (logging_.contains("route_network") && logging_.contains(ListConnections::about.name)) {
      follower_ = std::jthread{[this, &closing = closing_.emplace()] {
        while (!closing.raised()) {
          record_connections(600'000, closing.fd());
        }
        while (record_connections(0, -1)) {
        }
      }};
    }
  }

  void close(Closing /*how*/) override {
    if (closing_) {
      closing_->raise();
      follower_.join();
    }
  }

  Result call(Call& call) override {
    try {
      const auto known = logging_.find(call.operation);
      const Logging logging = known != logging_.end() ? known->second : Logging::beforehand;
      return logging == Logging::never ? next(call) : run_recorded(call, logging);
    } catch (...) {
      throw current_error_redacted();
    }
  }

 private:
  void declare_traits(Traits& traits) const override { traits.descriptors += closing_ ? 2 : 0; }

  // Connections are no calls, so they are fetched from the layer below. Returns whether more wait.
  bool record_connections(std::int64_t wait_ms, int cancel_fd) {
    try {
      const Call listing =
          Call{.cancel_fd = cancel_fd}.nested(ListConnections{connections_seen_, wait_ms});
      auto page = from_object<ListConnections::Result>(next(listing).object());
      connections_seen_ += page.dropped + std::ssize(page.connections);
      for (NetworkConnection& connection : page.connections) {
        Call made{.operation = NetworkConnection::type,
                  .arguments = json::object{{"host", connection.host}, {"port", connection.port}},
                  .context = to_object(Context{.execution_id = connection.step})};
        const Record record{setup(), made, secrets_};
        const Code code = connection.allowed ? Code::unavailable : Code::permission_denied;
        complete({}, connection.problem
                         ? record.failed({code, secrets_.redacted(*connection.problem)})
                         : record.succeeded({}));
      }
      return page.has_more;
    } catch (const std::exception& error) {
      if (!is_readable(cancel_fd)) {
        warn(std::string{"connections go unrecorded: "} + error.what());
        wait_for(cancel_fd, POLLIN, after_ms(wait_ms));
      }
      return false;
    }
  }

  Result run_recorded(Call& call, Logging logging) {
    const Record record{setup(), call, secrets_};
    const LogFile::PendingLine pending =
        logging == Logging::beforehand ? begin(record) : LogFile::PendingLine{};
    try {
      Result result = run_redacted(call);
      if (!is_idle_poll(call, result)) {
        complete(pending, record.succeeded(result));
      }
      return result;
    } catch (...) {
      complete(pending, record.failed(current_error_redacted()));
      throw;
    }
  }

  [[nodiscard]] Result run_redacted(const Call& call) const {
    using Redactor = Result (*)(const Call&, const Secrets&, const Forward&);
    static constexpr std::array<std::pair<std::string_view, Redactor>, 3> redactors{
        {{"execute_command", execute_command},
         {"list_processes", list_processes},
         {"process_output", process_output}}};
    for (const auto& [operation, redactor] : redactors) {
      if (operation == call.operation && !secrets_.empty()) {
        return redactor(call, secrets_, [this](const Call& nested) { return next(nested); });
      }
    }
    return next(call);
  }

  [[nodiscard]] LogFile::PendingLine begin(const Record& record) const {
    try {
      return log_.begin(record.started(), record.max_size());
    } catch (const Error& error) {
      throw Error{error.code(), std::string{error.what()} +
                                    ". No change runs without its record: mend that, or set "
                                    "[audit] file to another path"};
    }
  }

  // The operation has already run, so its caller gets the outcome even if the log fails.
  void complete(const LogFile::PendingLine& pending, std::string line) {
    try {
      log_.complete(pending, std::move(line));
      is_losing_records_ = false;
    } catch (const Error& error) {
      if (!is_losing_records_.exchange(true)) {
        warn(std::string{error.what()} + ". Reads and outcomes go unrecorded until that is mended");
      }
    }
  }

  [[nodiscard]] Error current_error_redacted() const {
    const Error error = current_error();
    ErrorDetails details = error.details();
    if (details.cause) {
      details.cause = redacted_message(*details.cause, secrets_);
    }
    return {error.code(), redacted_message(error.what(), secrets_), std::move(details)};
  }

  void warn(std::string_view message) const {
    setup().log(LogLevel::warning, redacted_message(message, secrets_));
  }

  Settings settings_ = from_object<Settings>(setup().settings);
  Secrets secrets_ = secrets_of(settings_, setup());
  LogFile log_{settings_.file.value_or(default_file(setup())), settings_.append_only};
  std::map<std::string, Logging, std::less<>> logging_;
  std::atomic<bool> is_losing_records_ = false;
  std::int64_t connections_seen_ = 0;
  std::optional<Flag> closing_;
  std::jthread follower_;
};

}  // namespace
}  // namespace envhost::audit

ENVHOST_PLUGIN(envhost::audit::Audit, "audit", ENVHOST_VERSION,
               "Records every operation, and redacts secrets in commands' output.")
