#include "host/cli/run_steps.hpp"

#include <envhost/operations/environment.hpp>
#include <envhost/operations/forks.hpp>

#include "host/cli/console.hpp"
#include "host/core/log.hpp"
#include "host/core/printable.hpp"
#include "text/random_id.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::size_t most_shown = 10;
constexpr std::size_t most_conversations = 1000;

std::string first_few(const std::vector<std::string>& lines, std::int64_t count) {
  std::string text;
  for (const std::string& line : std::span{lines}.first(std::min(lines.size(), most_shown))) {
    text += "  " + printable(line) + '\n';
  }
  return std::cmp_greater(count, most_shown)
             ? text + "  and " + std::to_string(count - std::int64_t{most_shown}) + " more\n"
             : text;
}

}  // namespace

template <class Operation>
typename Operation::Result RunSteps::call(Operation request, int cancel_fd) {
  return from_object<typename Operation::Result>(
      invocation_.environment()
          .call_directly(Call{.cancel_fd = cancel_fd}.nested(std::move(request)), Depth::outermost)
          .object());
}

RunSteps::RunSteps(Invocation& invocation, std::string command, bool expects_hooks)
    : invocation_{invocation}, following_{random_id(), std::move(command), expects_hooks} {
  // The sandbox starts while the last checkpoint is loaded. A failure shows in the next call too.
  const std::jthread starter{[&environment = invocation.environment()] {
    try {
      environment.call_directly(Call{}.nested(StartEnvironment{}), Depth::backend);
    } catch (const Error& error) {
      log(LogLevel::debug, error.what());
    }
  }};
  ProgressBar bar{nullptr};
  start_ =
      invocation
          .call_internal(ShareCheckpoints{}, nullptr, ProgressBar::is_visible() ? &bar : nullptr)
          .checkpoint;
  if (!expects_hooks) {
    // The whole run is one turn.
    call(wire::RecordActivity{.moment = wire::Moment::prompt,
                              .conversation = following_.conversation,
                              .summary = following_.summary});
  }
  follow();
}

void RunSteps::follow() {
  pausing_.lower();
  follower_ = std::jthread{[this] {
    try {
      call(following_, pausing_.fd());
    } catch (...) {
      log(LogLevel::warning,
          std::string{"cannot save what the program changed: "} + current_error().what());
    }
  }};
}

void RunSteps::pause() {
  pausing_.raise();
  follower_ = {};
}

void RunSteps::resume() {
  try {
    call(ShareCheckpoints{});
  } catch (const Error& error) {
    log(LogLevel::warning, std::string{"cannot take a checkpoint: "} + error.what());
  }
  if (conversations_.empty()) {
    follow();
  }
}

std::string RunSteps::record(const agents::Payload& payload) {
  // A shell may start an agent that has hooks, and go on after it.
  if (!payload.activity || !following_.unsure) {
    return {};
  }
  pause();
  const std::string& conversation = payload.activity->conversation;
  if (conversations_.size() < most_conversations) {
    conversations_.insert(conversation);
  }
  wire::RecordActivity activity = *payload.activity;
  add_connections(activity);
  const std::string news = agents::notice_of(call(activity));
  return notices_.pass_on(conversation, news + news_of_refusals(), payload.event.tells_model);
}

void RunSteps::finish() {
  pause();
  for (const std::string& conversation : conversations_) {
    call(wire::RecordActivity{wire::Moment::stop, conversation});
  }
}

// By host and port, with those that were refused apart.
std::map<std::string, NetworkConnection> RunSteps::connections() {
  std::map<std::string, NetworkConnection> all;
  ListConnections request;
  for (bool has_more = invocation_.environment().find(ListConnections::about.name) != nullptr;
       has_more;) {
    const ListConnections::Result page = call(request);
    for (const NetworkConnection& one : page.connections) {
      const std::string host =
          one.host.find(':') != std::string::npos ? '[' + one.host + ']' : one.host;
      all.emplace(host + ':' + std::to_string(one.port) + (one.allowed ? "" : " "), one);
    }
    request.offset += page.dropped + std::ssize(page.connections);
    has_more = page.has_more;
  }
  return all;
}

// The network layer sees the agent as one command, so a call's connections are those between its
// hooks. Calls that run side by side get those made since the latest hook of any.
void RunSteps::add_connections(wire::RecordActivity& activity) {
  for (auto [place, connection] : connections()) {
    connection.count -= std::exchange(counts_at_hook_[place], connection.count);
    if (connection.count > 0 && activity.moment == wire::Moment::after) {
      activity.outcome = activity.outcome.value_or(StepOutcome{});
      activity.outcome->connections.push_back(std::move(connection));
    }
  }
}

std::string RunSteps::news_of_refusals() {
  std::string news;
  for (const auto& [place, connection] : connections()) {
    if (!connection.allowed &&
        std::exchange(refusals_told_[place], connection.count) != connection.count) {
      news += "envhost: the sandbox refused a connection to " + place +
              "and only the user can allow it, with `envhost run --allow`.\n";
    }
  }
  return news;
}

std::string RunSteps::summary(const std::string& program) {
  ListChanges request;
  request.id = start_;
  const ListChanges::Result status = call(request);
  std::vector<std::string> lines;
  lines.reserve(status.changes.size());
  for (const ListChanges::Change& change : status.changes) {
    lines.push_back(std::string{"AMD"[static_cast<int>(change.change)], ' '} + change.path +
                    (change.sessions.empty() ? "  (outside work)" : ""));
  }
  const bool has_changed = status.change_count > 0 || !status.git.empty();
  std::string text =
      "envhost: " + (has_changed ? counted(status.change_count, "path") : "nothing") +
      " changed while " + printable(program) + " ran\n" + first_few(lines, status.change_count);
  lines.clear();
  for (const std::string& line : status.git) {
    lines.push_back("git: " + line);
  }
  text += first_few(lines, std::ssize(lines));
  for (const bool allowed : {true, false}) {
    lines.clear();
    for (const auto& [place, connection] : connections()) {
      lines.insert(lines.end(), connection.allowed == allowed ? 1 : 0,
                   place.substr(0, place.find(' ')));
    }
    text += lines.empty() ? ""
                          : (allowed ? "envhost: it connected to\n"
                                     : "envhost: these were refused; --allow lets one through\n") +
                                first_few(lines, std::ssize(lines));
  }
  const Globals& globals = invocation_.globals();
  const std::string envhost =
      "  envhost " + (globals.fork ? "--fork " + *globals.fork + ' ' : "") +
      (globals.is_session_given ? "--session " + globals.session + ' ' : "");
  if (!status.git.empty() ||
      std::ranges::any_of(status.changes,
                          [](const auto& change) { return !change.sessions.empty(); }) ||
      status.change_count > std::ssize(status.changes)) {
    text += "envhost: to take back the latest step, the latest turn, or all that changed\n" +
            envhost + "undo\n" + envhost + "undo --turn\n" + envhost + "restore " +
            start_.substr(0, 8) + '\n';
    text += globals.fork ? "envhost: to keep it\n  envhost merge " + *globals.fork + '\n' : "";
  }
  return text;
}

}  // namespace envhost::host::cli
