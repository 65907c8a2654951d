#include "review/timeline.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "history/forks.hpp"
#include "history/outcomes.hpp"
#include "review/review.hpp"

namespace envhost::checkpoint {
namespace {

// An agent's next step waits while a search holds the store.
constexpr std::int64_t longest_search_ms = 100;

std::set<std::int64_t> running_steps(Transaction& store) {
  std::set<std::int64_t> running;
  for (const OpenStep& step : store.state().open_steps) {
    if (step.kind == StepKind::hooked ? wall_time_ms() < step.sure_until_ms
                                      : store.is_held(step.sequence)) {
      running.insert(step.sequence);
    }
  }
  return running;
}

bool mentions(Transaction& store, const Step& step, const std::optional<StepOutcome>& outcome,
              const ChangeView& view, const std::string& text) {
  const auto has = [&](const std::string& within) { return boost::icontains(within, text); };
  bool found =
      has(view.hiding.visible_text(step.call.summary)) || has(step.call.operation) ||
      (text.size() >= 4 && step.has_changed_something() && step.id().starts_with(text)) ||
      (outcome && std::ranges::any_of(outcome->connections, has, &NetworkConnection::host));
  if (!found && step.has_changed_something()) {
    survives([&] {
      found = std::ranges::any_of(ChangeSet::of(store, step, view).lines, has, &FileChange::path);
    });
  }
  return found;
}

}  // namespace

ReadTimeline::Result read_timeline(History& history, const ReadTimeline& request,
                                   const Call& call) {
  const ChangeView view = history.view_for(call, request.paths);
  const std::unique_ptr<Transaction> store = history.begin(history.workspace_for(call));
  const std::set<std::int64_t> running = running_steps(*store);
  ReadTimeline::Result result{.version = store->state().generation};
  for (const std::int64_t count : {store->next_sequence(), store->state().outcomes,
                                   static_cast<std::int64_t>(running.size())}) {
    result.version += '-' + std::to_string(count);
  }
  if (result.version == request.unless_version) {
    return result;
  }
  Outcomes outcomes{*store};
  std::optional<Clock::time_point> deadline;
  for_each_step(*store, [&](const Step& step) {
    const Record& record = step.call;
    if (record.sequence >= request.before.value_or(max_json_integer) ||
        (is_marker(record.operation) && record.operation != restored_marker)) {
      return true;
    }
    const bool is_filtered = request.paths || !request.search.empty();
    if (std::ssize(result.entries) == request.limit ||
        (is_filtered && deadline && Clock::now() > *deadline)) {
      result.next = record.sequence + 1;
      return false;
    }
    deadline = deadline.value_or(Clock::now() + std::chrono::milliseconds{longest_search_ms});
    std::optional<StepOutcome> outcome = outcomes.of(record);
    if (!request.search.empty() && !mentions(*store, step, outcome, view, request.search)) {
      return true;
    }
    TimelineEntry entry{describe_step(*store, step, view),
                        record.sequence,
                        record.session,
                        record.client,
                        step.changes.empty() ? record.id : step.changes.back().id,
                        running.contains(record.sequence),
                        step.is_unsure(),
                        std::move(outcome)};
    if (entry.change_count != 0 || (!step.is_outside() && !request.paths)) {
      result.entries.push_back(std::move(entry));
    }
    return true;
  });
  return result;
}

CapturePresent::Result capture_present(History& history, const Call& call) {
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  const Record present = history.recorder().capture(*store, workspace, {.scan = {.full = true}});
  const std::optional<Record> origin = origin_of_fork(*store);
  return {present.id, origin ? std::optional{origin->id} : std::nullopt};
}

}  // namespace envhost::checkpoint
