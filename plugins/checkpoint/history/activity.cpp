#include "history/activity.hpp"

#include <charconv>

#include "history/outcomes.hpp"
#include "summary.hpp"

namespace envhost::checkpoint {
namespace {

using wire::Moment;

// Agents end most commands by then, or send them to the background.
constexpr std::int64_t sure_ms = 120'000;
// Calls that an agent makes side by side begin within this time of each other.
constexpr std::int64_t side_by_side_ms = 1000;

class Activity {
 public:
  Activity(History& history, const wire::RecordActivity& request, const Call& call)
      : history_{history},
        request_{request},
        client_{std::string{hooked_client} + request.conversation},
        workspace_{history.workspace_for(call)},
        store_{history.begin(workspace_)} {}

  wire::RecordActivity::Result record() && {
    if (request_.moment == Moment::before) {
      begin_step();
    } else if (request_.moment == Moment::after) {
      end_step();
    } else {
      end_turn();
    }
    history_.maintain(*store_);
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_own(const OpenStep& step) const { return step.client == client_; }

  [[nodiscard]] std::optional<OpenStep> open_step() const {
    for (const OpenStep& step : store_->state().open_steps) {
      if (is_own(step) && step.call == request_.call) {
        return step;
      }
    }
    return {};
  }

  std::int64_t log(std::string_view operation, const Record& head) {
    note_what_was_taken_back();
    Context context{.execution_id = request_.call};
    context.client = client_;
    return history_.recorder()
        .log_call(*store_, {.operation = operation, .context = to_object(context)}, head,
                  one_line(request_.summary))
        .sequence;
  }

  void note_what_was_taken_back() {
    std::vector<Step> reversals;
    bool has_worked_here = false;
    int steps_left = 1000;
    for_each_step(*store_, [&](Step& step) {
      has_worked_here = step.call.client == client_;
      if (step.takes_back() || step.call.operation == RestoreCheckpoint::about.name) {
        reversals.push_back(std::move(step));
      }
      return !has_worked_here && --steps_left > 0;
    });
    std::set<std::string> paths;
    for (const Step& step : std::span{reversals}.first(has_worked_here ? reversals.size() : 0)) {
      survives([&] {
        for (const FileChange& line : ChangeSet::of(*store_, step).lines) {
          paths.insert(line.path);
        }
      });
    }
    result_.taken_back.assign(paths.begin(), paths.end());
    result_.taken_back.resize(std::min(paths.size(), most_listed));
  }

  void begin_step() {
    Recorder& recorder = history_.recorder();
    recorder.capturer().retry_if_room(*store_);
    const Record head =
        recorder.capture(*store_, workspace_, {.scan = {.targets = request_.paths}});
    const std::int64_t now = wall_time_ms();
    std::vector<OpenStep>& open = store_->state().open_steps;
    // An older call that is still open has most likely ended unreported.
    for (OpenStep& older : open) {
      if (is_own(older) && older.started_ms < now - side_by_side_ms) {
        older.sure_until_ms = 0;
        older.call = older.call == request_.call ? "" : older.call;
      }
    }
    if (open_step()) {
      return;  // the hook has fired twice
    }
    OpenStep step{.kind = StepKind::hooked,
                  .site = recorder.site(),
                  .operation = request_.tool,
                  .summary = one_line(request_.summary),
                  .started_ms = now,
                  .client = client_,
                  .call = request_.call,
                  .sure_until_ms = now + sure_ms};
    for (const ScanWorkspace::Target& target : recorder.facts().targets) {
      step.paths.push_back(target.path);
    }
    step.sequence = log(request_.tool, head);
    open.push_back(std::move(step));
    store_->save_state();
  }

  void end_step() {
    const std::optional<OpenStep> open = open_step();
    if (!open) {
      history_.recorder().capture(*store_, workspace_);
      return;
    }
    const std::int64_t sequence = open->sequence;
    history_.recorder().capture(*store_, workspace_,
                                {.step = sequence, .began_ms = request_.began_ms});
    StepOutcome outcome = request_.outcome.value_or(StepOutcome{});
    outcome.duration_ms = outcome.duration_ms.value_or(wall_time_ms() - open->started_ms);
    record_outcome(*store_, sequence, request_.call, std::move(outcome));
    std::erase_if(store_->state().open_steps,
                  [&](const OpenStep& step) { return step.sequence == sequence; });
    result_.changes = history_.reading(*store_, [&] { return changes_of(*store_, sequence, {}); });
  }

  void end_turn() {
    for (OpenStep& step : store_->state().open_steps) {
      step.sure_until_ms = is_own(step) ? 0 : step.sure_until_ms;
    }
    const Record head = history_.recorder().capture(*store_, workspace_);
    std::erase_if(store_->state().open_steps, [&](const OpenStep& step) { return is_own(step); });
    const bool is_repeat = head.operation == wire::prompt_marker && head.client == client_ &&
                           head.summary == one_line(request_.summary);
    if (request_.moment == Moment::prompt && !is_repeat) {
      log(wire::prompt_marker, head);
    }
    if (request_.moment == Moment::stop) {
      history_.recorder().capturer().save_stamps(*store_);  // a person may be about to look
    }
  }

  History& history_;
  const wire::RecordActivity& request_;
  std::string client_;
  RemoteWorkspace workspace_;
  std::unique_ptr<Transaction> store_;
  wire::RecordActivity::Result result_;
};

// A turn ends at its conversation's next prompt. Any other prompt takes over the steps that name no
// conversation. `later` has the newest first.
std::vector<Step> steps_of_turn(const Record& prompt, std::vector<Step> later) {
  std::vector<Step> own;
  bool is_latest_prompt = true;
  for (auto step = later.rbegin(); step != later.rend(); ++step) {
    const bool is_same_client = step->call.client == prompt.client;
    if (step->call.session != prompt.session || step->call.site() != prompt.site()) {
      continue;
    }
    if (step->call.operation == wire::prompt_marker) {
      if (is_same_client) {
        break;
      }
      is_latest_prompt = false;
    } else if (is_same_client || is_latest_prompt) {
      own.push_back(std::move(*step));
    }
  }
  return own;
}

Step joined(const Record& prompt, const std::vector<Step>& later) {
  Step turn{prompt};
  std::map<std::int64_t, Record> changes;
  for (const Step& step : later) {
    // The agent may use envhost's tools too. A person's own commands have no client.
    if (step.call.client == prompt.client ||
        (step.call.client && !step.call.client->starts_with(hooked_client))) {
      turn.parts.insert(step.call.sequence);
      for (const Record& change : step.changes) {
        changes.emplace(change.sequence, change);
      }
    }
  }
  for (auto& [sequence, record] : changes) {
    // It does not matter which of the turn's own calls made a change.
    Change& change = record.change.value();
    if (change.contested && std::ranges::all_of(change.steps, [&](std::int64_t owner) {
          return turn.parts.contains(owner);
        })) {
      change.unsure = false;
    }
    turn.changes.push_back(std::move(record));
  }
  return turn;
}

}  // namespace

wire::RecordActivity::Result record_activity(History& history, const wire::RecordActivity& request,
                                             const Call& call) {
  return Activity{history, request, call}.record();
}

Step find_step_or_turn(Transaction& store, const std::string& session, const std::string& name,
                       bool with_undone) {
  constexpr std::string_view prefix = "turn:";
  std::int64_t sequence = 0;
  const char* end = name.data() + name.size();
  if (!name.starts_with(prefix) ||
      std::from_chars(name.data() + prefix.size(), end, sequence).ptr != end) {
    return find_step(store, session, name);
  }
  std::vector<Step> later;
  Step turn;
  for_each_step(store, [&](Step& step) {
    const bool is_prompt = step.call.operation == wire::prompt_marker;
    if (step.call.sequence == sequence && is_prompt) {
      turn = joined(step.call, steps_of_turn(step.call, std::move(later)));
    } else if (is_prompt || ((with_undone || !step.undone) && !step.takes_back() &&
                             !step.is_outside() && step.has_changed_something())) {
      later.push_back(step);
    }
    return step.call.sequence > sequence;
  });
  if (turn.changes.empty()) {
    throw Error{Code::not_found, "there is no " + in_quotes(name) + " with a step that " +
                                     (with_undone ? "changed files" : "is still to be undone")};
  }
  return turn;
}

Step turn_to_undo(Transaction& store, const Asker& asker) {
  std::vector<Step> later;
  Step turn;
  for_each_step(store, [&](Step& step) {
    if (step.call.session != asker.session || step.call.site() != asker.site || step.is_outside()) {
      return true;
    }
    if (step.call.operation == wire::prompt_marker) {
      turn = joined(step.call, later);
    } else if (!step.undone && !step.takes_back() && step.has_changed_something()) {
      later.push_back(std::move(step));
    }
    return turn.changes.empty();
  });
  if (turn.changes.empty()) {
    throw Error{Code::not_found,
                "no turn has anything to undo; turns are recorded once `envhost setup` has "
                "connected an agent"};
  }
  return turn;
}

}  // namespace envhost::checkpoint
