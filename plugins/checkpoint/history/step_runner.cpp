#include "history/step_runner.hpp"

#include <envhost/operations/archives.hpp>
#include <envhost/operations/folders.hpp>

#include "history/outcomes.hpp"
#include "paths/real_path.hpp"
#include "summary.hpp"
#include "wire/step_connections.hpp"

namespace envhost::checkpoint {
namespace {

// What changes beside a process for longer than this may as well be a person's work.
constexpr std::int64_t lingering_ms = 5000;

StepKind kind_of_step(std::string_view operation) {
  const bool names_its_paths =
      destroys_its_target(operation) || operation == EditFile::about.name ||
      operation == MakeDirectory::about.name || operation == ImportArchive::about.name;
  return names_its_paths              ? StepKind::files
         : feeds_a_process(operation) ? StepKind::process
                                      : StepKind::command;
}

// Takes an argument of this layer's own out of a call.
std::optional<json::value> take_argument(Call& call, std::string_view name) {
  const json::value* found = call.arguments.object().if_contains(name);
  std::optional<json::value> value = found != nullptr ? std::optional{*found} : std::nullopt;
  if (value) {
    call.arguments.edit().erase(name);
  }
  return value;
}

// The paths, as the call gives them, whose contents it would destroy.
std::set<std::string> doomed_paths(const Call& call) {
  const json::object& arguments = call.arguments.object();
  std::set<std::string> doomed;
  if (call.operation == ApplyPatch::about.name) {
    for (const patch::File& file : patched_files(arguments)) {
      if (file.to != file.from && !file.from.empty()) {
        doomed.insert(file.from);
      }
    }
  } else if (call.operation == MoveFile::about.name) {
    if (const json::value* overwrites = arguments.if_contains("overwrite");
        overwrites != nullptr && *overwrites == true) {
      doomed.emplace(text_at(arguments, "destination"));
    }
  } else if (const std::string_view mode = text_at(arguments, "mode");
             destroys_its_target(call.operation) && (mode.empty() || mode == "overwrite")) {
    doomed.emplace(text_at(arguments, "path"));
  }
  return doomed;
}

bool holds_data(const std::pair<const std::string, SkipReason>& uncaptured) {
  return uncaptured.second != SkipReason::special;
}

void refuse_to_destroy(const Call& call, const std::set<std::string>& doomed,
                       const ScanWorkspace::Result& facts, const Mirror& mirror) {
  for (const ScanWorkspace::Target& target : facts.targets) {
    // Only a write goes through a link.
    if (!doomed.contains(target.given) || !target.exists ||
        (target.through_link && call.operation != WriteFile::about.name)) {
      continue;
    }
    for (const auto& uncaptured : mirror.uncaptured()) {
      const auto& [path, reason] = uncaptured;
      // The guest itself stops at a mount.
      const bool is_inside = lies_in(path, target.path) && reason != SkipReason::mount;
      // A volume beside the workspace has its own life, and is no part of the machine.
      const bool is_volume = reason == SkipReason::mount && is_in_machine(path);
      if (holds_data(uncaptured) && !is_volume && (is_inside || lies_in(target.path, path)) &&
          !target.path.empty()) {
        throw Error{
            Code::conflict,
            in_quotes(shown_path(path)) + " is not captured (" +
                boost::describe::enum_to_string(reason, "") +
                "), so undo could not take this back; nothing was changed. To go ahead, set force"};
      }
    }
  }
}

// Runs what must work before a call may.
void or_refuse(const Call& call, const auto& work) {
  try {
    work();
  } catch (...) {
    const Error error = current_error();
    throw Error{error.code(),
                error.cause() + " (so no checkpoint could be taken, and " +
                    std::string{call.operation} + " was not run)" +
                    (is_no_room(error) ? "; delete_file with force frees room without one" : ""),
                {.kind = error.details().kind}};
  }
}

OpenStep* find_open(Transaction& store, std::int64_t sequence) {
  const auto found = std::ranges::find(store.state().open_steps, sequence, &OpenStep::sequence);
  return found != store.state().open_steps.end() ? &*found : nullptr;
}

// Takes out of a command's result what only this layer asked for.
StepOutcome take_outcome(Result& result) {
  StepOutcome outcome;
  if (const json::value* found = result.object().if_contains(wire::StepConnections::key);
      found != nullptr && found->is_object()) {
    outcome.connections = from_object<wire::StepConnections>(found->get_object()).connections;
    result.edit().erase(wire::StepConnections::key);
  }
  if (const json::value* code = result.object().if_contains("exitCode");
      code != nullptr && code->is_int64()) {
    outcome.exit_code = code->get_int64();
  }
  if (const json::value* is_late = result.object().if_contains("timedOut");
      is_late != nullptr && *is_late == true) {
    outcome.failure = "timed_out";
  }
  return outcome;
}

void close_step(Transaction& store, std::int64_t sequence) {
  std::erase_if(store.state().open_steps,
                [&](const OpenStep& step) { return step.sequence == sequence; });
}

}  // namespace

bool destroys_its_target(std::string_view operation) {
  return operation == WriteFile::about.name || operation == DeleteFile::about.name ||
         operation == MoveFile::about.name || operation == ApplyPatch::about.name;
}

bool feeds_a_process(std::string_view operation) {
  return operation == StartProcess::about.name || operation == WriteToProcess::about.name;
}

struct StepRunner::Running {
  StepKind kind;
  std::optional<std::string> label;
  std::string summary;
  std::vector<std::string> targets;
  std::set<std::string> doomed;
  // The rest is set by begin().
  std::optional<std::int64_t> sequence{};
  std::unique_ptr<Hold> hold{};
  std::unique_ptr<Transaction>
      store{};  // kept through a file operation, which then overlaps no other
  std::optional<std::string> token{};
  bool is_conditional = false;
  std::int64_t changes_at_start = 0;
  std::optional<StepOutcome> outcome{};  // of a command, or of any call that failed
};

Result StepRunner::run(Call& call) {
  const bool is_forced = destroys_its_target(call.operation) &&
                         take_argument(call, force_argument) == json::value(true);
  Running running{.kind = kind_of_step(call.operation)};
  if (const auto label =
          feeds_a_process(call.operation) ? take_argument(call, step_label_argument) : std::nullopt;
      label && label->is_string()) {
    running.label = one_line(label->get_string());
  }
  const bool is_pinned = guard_.admit(call);
  if (running.label == "") {
    return call_layer(*history_.setup().next, call);
  }
  running.summary = running.label.value_or(summary_of(call.arguments.object()));
  if (running.kind == StepKind::files) {
    running.targets = targets_of(call.arguments.object());
    running.doomed = is_forced ? std::set<std::string>{} : doomed_paths(call);
  }
  Result result;
  try {
    end_process_step(call);
    if (!is_pinned && history_.recorder().home() == Recorder::Home::unknown) {
      // Only a first scan shows whether the files are in a sandbox.
      or_refuse(call, [&] {
        const RemoteWorkspace workspace = history_.workspace_for(call);
        history_.recorder().capture(*history_.begin(workspace), workspace);
      });
      guard_.admit(call);
    }

    result = call_backend(running, call);
  } catch (...) {
    const Error error = current_error();
    if (is_no_room(error) && is_forced && call.operation == DeleteFile::about.name) {
      return call_layer(*history_.setup().next, call);
    }
    // A call that fails may have changed files all the same. If the guest is gone, the next capture
    // sees them.
    if (running.hold && error.code() != Code::unavailable) {
      running.outcome = {.failure = std::string{name_of(error.code())}};
      finish(running, call, nullptr, /*stays_open=*/false);
    }
    throw Error{error};
  }
  if (running.kind == StepKind::command) {
    running.outcome = take_outcome(result);
  }
  std::optional<wire::ChangeReport> report;
  if (running.token) {
    if (const json::value* found = result.object().if_contains(wire::ChangeReport::key);
        found != nullptr && found->is_object()) {
      report = from_object<wire::ChangeReport>(found->get_object());
    }
    result.edit().erase(wire::ChangeReport::key);
  }
  if (std::optional<StepChanges> changes =
          finish(running, call, report ? &*report : nullptr, running.kind == StepKind::process)) {
    result.edit()[StepChanges::key] = to_object(*changes);
  }
  if (running.kind == StepKind::process) {
    const bool starts = call.operation == StartProcess::about.name;
    follow_process(
        running, call,
        std::string{text_at(starts ? result.object() : call.arguments.object(), "processId")});
  }
  return result;
}

Result StepRunner::call_backend(Running& running, Call& call) {
  if (call.operation == ExecuteCommand::about.name) {
    call.context.edit()[wire::StepConnections::key] = true;
  }
  for (;;) {
    begin(running, call);
    if (running.token) {
      call.context.edit()[wire::ChangeRequest::key] = to_object(wire::ChangeRequest{
          std::string{call.operation}, *running.token, running.targets, running.is_conditional});
    } else {
      call.context.edit().erase(wire::ChangeRequest::key);  // a first try's condition is over
    }
    try {
      return call_layer(*history_.setup().next, call);
    } catch (const Error& error) {
      if (!running.is_conditional || error.code() != Code::conflict) {
        throw;
      }
    }
  }
}

// A second time, it withdraws the first try, which did not run because files had changed.
void StepRunner::begin(Running& running, Call& call) {
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::optional<std::int64_t> first_try = running.sequence;
  std::unique_ptr<Transaction> store = std::move(running.store);
  Recorder& recorder = history_.recorder();
  std::optional<Record> head;
  or_refuse(call, [&] {
    store = store ? std::move(store)
                  : history_.begin(first_try ? workspace.uncancellable() : workspace);
    close_step(*store, first_try.value_or(0));
    running.hold.reset();
    if (store->state().open_steps.empty()) {
      recorder.capturer().retry_if_room(*store);
      // A stream of input cannot be sent twice.
      if (backend_reports_changes_ && !first_try && call.input == nullptr) {
        head = recorder.head_if_in_step(*store);
      }
    }
    running.is_conditional =
        head && (running.doomed.empty() ||
                 std::ranges::none_of(recorder.capturer().mirror()->uncaptured(), holds_data));
    if (!running.is_conditional) {
      head = recorder.capture(*store, workspace, {.scan = {.targets = running.targets}});
    }
  });
  OpenStep step{.kind = running.kind,
                .site = recorder.site(),
                .operation = std::string{call.operation},
                .summary = running.summary,
                .started_ms = wall_time_ms()};
  if (!running.is_conditional) {
    refuse_to_destroy(call, running.doomed, recorder.facts(), *recorder.capturer().mirror());
    for (const ScanWorkspace::Target& target : recorder.facts().targets) {
      step.paths.push_back(target.path);
    }
  }
  if (running.kind == StepKind::process && call.input != nullptr) {
    step.kind = StepKind::lingering;  // such input can flow for hours
  }
  or_refuse(call, [&] {
    history_.note_client(*store, call);
    running.sequence = step.sequence =
        recorder.log_call(*store, call, *head, running.summary, first_try).sequence;
    running.hold = store->hold(step.sequence);
    store->state().open_steps.push_back(std::move(step));
    store->save_state();
  });
  running.changes_at_start = store->state().changes;
  running.token = backend_reports_changes_ ? recorder.capturer().token(*store) : std::nullopt;
  if (running.kind == StepKind::files && running.token && call.input == nullptr) {
    running.store = std::move(store);
  }
}

std::optional<StepChanges> StepRunner::finish(Running& running, const Call& call,
                                              const wire::ChangeReport* report, bool stays_open) {
  const RemoteWorkspace workspace = history_.workspace_for(call).uncancellable();
  const std::int64_t sequence = running.sequence.value();
  Recorder& recorder = history_.recorder();
  try {
    const std::unique_ptr<Transaction> store =
        running.store ? std::move(running.store) : history_.begin(workspace);
    if (OpenStep* step = find_open(*store, sequence)) {
      step->kind = running.kind;
      if (running.outcome) {
        running.outcome->duration_ms = wall_time_ms() - step->started_ms;
        record_outcome(*store, sequence, text_at(call.context.object(), "executionId"),
                       *running.outcome);
      }
    }
    // A report that another capture has overtaken would lead back in time.
    const bool is_current = report != nullptr && report->token &&
                            recorder.capturer().token(*store) == running.token &&
                            store->state().changes == running.changes_at_start;
    const bool has_news = !is_current || !report->records.empty();
    if (has_news) {
      recorder.capture(
          *store, workspace,
          {.scan = {.targets = running.targets, .report = is_current ? report : nullptr},
           .step = sequence});
    } else {
      recorder.note_facts(*report);
    }
    if (!stays_open) {
      close_step(*store, sequence);
    }
    const bool may_have_changed = store->state().changes != running.changes_at_start;
    history_.maintain(*store);
    return may_have_changed
               ? history_.reading(
                     *store, [&] { return changes_of(*store, sequence, history_.view_for(call)); })
               : std::nullopt;
  } catch (...) {
    const Error error = current_error();
    // A change that may have died with its sandbox must not be reported as done.
    if (error.code() == Code::unavailable && recorder.is_ephemeral()) {
      throw Error{error.code(),
                  error.cause() + " (" + std::string{call.operation} +
                      " has run, but what it changed was not saved and may be gone; look before "
                      "you repeat it)",
                  {.may_have_run = true, .cause = error.cause()}};
    }
    history_.setup().log(LogLevel::warning,
                         std::string{"cannot save what a call changed: "} + error.what());
    return {};
  }
}

void StepRunner::follow_process(Running& running, const Call& call, std::string process_id) {
  auto step = std::make_unique<ProcessStep>();
  step->sequence = running.sequence.value();
  step->hold = std::move(running.hold);
  WaitForProcess request{{std::move(process_id)}};
  request.until_prompt = running.label.has_value();
  step->waiter = std::jthread{[this, &waited = *step, request, context = call.context.object()] {
    wait_for_process(waited, {.context = context, .cancel_fd = waited.cancel.fd()}, request);
  }};
  for (;; end_process_step(call)) {
    const std::lock_guard lock{process_mutex_};
    if (!process_step_) {
      process_step_ = std::move(step);
      return;
    }
  }
}

void StepRunner::wait_for_process(ProcessStep& step, const Call& call, WaitForProcess request) {
  const RemoteWorkspace workspace = history_.workspace_for(call);
  try {
    request.wait_ms = request.until_prompt ? std::nullopt : std::optional{lingering_ms};
    WaitForProcess::Result outcome = workspace.call(request);
    if (!outcome.done) {
      capture_for(step, call, {}, StepKind::lingering);
      try {
        request.wait_ms.reset();
        outcome = workspace.call(request);
      } catch (const Error&) {
        // The next change has begun. The process may have ended just before it.
        request.wait_ms = 0;
        outcome = workspace.uncancellable().call(request);
      }
    }
    // A process that ends by itself is like any long command.
    if (outcome.done) {
      capture_for(step, call, outcome.killed ? std::nullopt : std::optional{StepKind::process}, {});
    }
  } catch (...) {
    history_.setup().log(LogLevel::debug,
                         std::string{"stopped following a process: "} + current_error().what());
  }
}

// Gives the step the kind `before` for this capture, and then the kind `after`, or else ends it.
void StepRunner::capture_for(ProcessStep& step, const Call& call, std::optional<StepKind> before,
                             std::optional<StepKind> after) {
  const RemoteWorkspace workspace = history_.workspace_for(call).uncancellable();
  const std::unique_ptr<Transaction> store = history_.begin(workspace);
  if (OpenStep* open = find_open(*store, step.sequence)) {
    open->kind = before.value_or(open->kind);
  }
  history_.recorder().capture(*store, workspace);
  if (OpenStep* open = find_open(*store, step.sequence); open != nullptr && after) {
    open->kind = *after;
  } else {
    close_step(*store, step.sequence);
    step.hold.reset();
  }
  history_.maintain(*store);
}

void StepRunner::end_process_step(const Call& call, bool captures) {
  // Held to the end, so that no change begins while the step is still open.
  const std::lock_guard lock{process_mutex_};
  const std::unique_ptr<ProcessStep> step = std::move(process_step_);
  if (step) {
    step->cancel.raise();
    step->waiter.join();
    try {
      if (step->hold && captures) {
        capture_for(*step, call, {}, {});
      }
    } catch (...) {
      history_.setup().log(LogLevel::warning, std::string{"cannot save what a process changed: "} +
                                                  current_error().what());
    }
  }
}

}  // namespace envhost::checkpoint
