#include "review/review.hpp"

#include "history/activity.hpp"
#include "review/patch.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_changes_shown = 5;
constexpr std::size_t most_changes_in_status = 1000;

std::optional<Record> latest_of(Transaction& store, const std::string& session) {
  return store.find_record([&](const Record& record) { return record.session == session; });
}

// The session's latest label, or else its first call.
std::optional<State> start_of(Transaction& store, const std::string& session) {
  std::optional<State> start;
  for_each_step(store, [&](Step& step) {
    if (step.call.session == session && !step.is_outside()) {
      start = {step.call, step.call.sequence - 1};
    }
    return !start || !start->record.is_label();
  });
  return start;
}

// Who has changed each path since. Outside work has no session's name.
std::map<std::string, std::set<std::string>> authors_since(Transaction& store, const State& start,
                                                           const std::string& site) {
  std::map<std::string, std::set<std::string>> authors;
  for_each_step(store, [&](const Step& step) {
    const bool is_later =
        (step.changes.empty() ? step.call : step.changes.back()).sequence > start.since;
    if (is_later && step.call.site() == site && !step.undone && !step.takes_back() &&
        step.has_changed_something()) {
      for (const FileChange& line : ChangeSet::of(store, step).lines) {
        authors[line.path].insert(step.is_outside() ? "" : step.call.session);
      }
    }
    return is_later;
  });
  return authors;
}

// Calls `show` with the changes that the request selects, and the step that made them if one did.
auto with_changes(History& history, const DiffCheckpoint& request, const Call& call,
                  const auto& show) {
  ChangeView view = history.view_for(call, request.paths);
  view.opens_ignored_folders = request.include_ignored;
  view.heeds_index = true;
  const std::string session = request.session.value_or(history.setup().session);
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  const bool is_of_undo = request.id == Undo::about.name;
  std::optional<ObjectId> to;
  if (request.to) {
    to = find_checkpoint(*store, session, *request.to).record.tree_id();
  } else if (looks_at_workspace(request) && store->next_sequence() > 1) {
    to = history.recorder().capture(*store, workspace, {.scan = {.full = !is_of_undo}}).tree_id();
  }
  std::optional<Step> step;
  if (is_of_undo) {
    step = step_to_undo(*store, {session, call.known_context().client});
  } else if (request.only_step) {
    step = find_step_or_turn(*store, session, request.id, /*with_undone=*/true);
  }
  return history.reading(*store, [&] {
    const auto [before, after] =
        step ? step->trees(*store)
             : std::pair{find_checkpoint(*store, session, request.id).record.tree_id(),
                         to.value_or(ObjectId{})};
    const ObjectId end = request.to ? *to : after;
    if (!request.only_step) {
      check_paths_known(*store, before, end, view.filter);
    }
    return show(*store,
                step && !request.to ? ChangeSet::of(*store, *step, view)
                                    : ChangeSet{*store, before, end, view},
                step, view);
  });
}

}  // namespace

// What is damaged is listed all the same, and a restore says what is wrong.
Checkpoint describe_step(Transaction& store, const Step& step, const ChangeView& view) {
  Checkpoint checkpoint{static_cast<const CheckpointMoment&>(step.call), step.call.time,
                        step.call.concurrent};
  checkpoint.summary = view.hiding.visible_text(std::move(checkpoint.summary));
  checkpoint.undone = step.undone ? std::optional{true} : std::nullopt;
  survives([&] {
    checkpoint.not_captured = view.hiding.visible(store.not_captured_in(step.call.commit_id()));
    ChangeSet changes = ChangeSet::of(store, step, view);
    checkpoint.change_count = std::ssize(changes.lines);
    checkpoint.step = changes.empty() ? std::nullopt : std::optional{step.id()};
    checkpoint.lost = first_of(lost_by(step, changes, view.hiding), most_listed);
    checkpoint.git = first_of(std::move(changes.git), most_changes_shown);
    checkpoint.changes =
        first_of(std::move(changes.lines), most_changes_shown).value_or(std::vector<FileChange>{});
  });
  return checkpoint;
}

ListCheckpoints::Result list_checkpoints(History& history, const ListCheckpoints& request,
                                         const Call& call) {
  const ChangeView view = history.view_for(call, request.paths);
  const std::string session = request.session.value_or(history.setup().session);
  const std::unique_ptr<Transaction> store = history.begin(history.workspace_for(call));
  ListCheckpoints::Result result{.store = history.store().path()};
  const std::optional<Record> latest = latest_of(*store, session);
  if (!latest) {
    return result;
  }
  survives([&] {
    result.not_captured =
        view.hiding.visible(store->not_captured_in(store->head(latest->site())->commit_id()));
  });
  std::int64_t max_bytes = call.known_context().output_limit.value_or(limits::read_bytes);
  std::int64_t to_skip = request.offset;
  std::string later_id;
  for_each_step(*store, [&](const Step& step) {
    // A marker says nothing when the next checkpoint is of the same state.
    if (step.is_outside() ? step.call.site() != latest->site()
                          : step.call.session != session ||
                                (is_marker(step.call.operation) && step.call.id == later_id)) {
      return true;
    }
    const bool must_show_changes = step.is_outside() || request.paths;
    std::optional<Checkpoint> checkpoint;
    if (must_show_changes &&
        checkpoint.emplace(describe_step(*store, step, view)).change_count == 0) {
      return true;
    }
    later_id = step.call.id;
    if (--to_skip < 0) {
      result.has_more = std::ssize(result.checkpoints) == request.limit || max_bytes <= 0;
      if (!result.has_more) {
        result.checkpoints.push_back(checkpoint ? std::move(*checkpoint)
                                                : describe_step(*store, step, view));
        max_bytes -= std::ssize(to_text(to_object(result.checkpoints.back())));
      }
    }
    return !result.has_more;
  });
  return result;
}

ListSessions::Result list_sessions(History& history, const Call& call) {
  const ChangeView view = history.view_for(call);
  ListSessions::Result result;
  std::map<std::string, std::size_t> numbers;
  for_each_step(*history.begin(history.workspace_for(call)), [&](const Step& step) {
    if (step.is_outside()) {
      return true;
    }
    const auto [number, is_new] = numbers.try_emplace(step.call.session, result.sessions.size());
    if (is_new) {
      result.sessions.push_back({step.call.session, step.call.time});
    }
    if (ListSessions::Session& session = result.sessions[number->second];
        step.has_changed_something() && session.steps++ == 0) {
      session.latest =
          StepName{step.id(), step.call.operation, view.hiding.visible_text(step.call.summary)};
    }
    return true;
  });
  return result;
}

ListChanges::Result list_changes(History& history, const ListChanges& request, const Call& call) {
  const ChangeView view = history.view_for(call);
  const std::string session = request.session.value_or(history.setup().session);
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  const std::optional<State> start =
      request.id ? find_checkpoint(*store, session, *request.id) : start_of(*store, session);
  ListChanges::Result result;
  if (!start) {
    return result;
  }
  const Record present = history.recorder().capture(*store, workspace, {.scan = {.full = true}});
  result.not_captured = view.hiding.visible(history.recorder().capturer().mirror()->not_captured());
  result.since = describe_step(*store, {start->record}, view);
  history.reading(*store, [&] {
    ChangeSet changes{*store, start->record.tree_id(), present.tree_id(), view};
    result.change_count = std::ssize(changes.lines);
    result.git = first_of(std::move(changes.git), most_listed).value_or(std::vector<std::string>{});
    auto authors = authors_since(*store, *start, present.site());
    for (const FileChange& line :
         std::span{changes.lines}.first(std::min(changes.lines.size(), most_changes_in_status))) {
      std::set<std::string>& names = authors[line.path];
      const bool outside = names.erase("") > 0 || names.empty();
      result.changes.push_back({line, {names.begin(), names.end()}, outside});
    }
  });
  try {
    result.next_undo =
        step_to_undo(*store, {session, call.known_context().client, present.site()}).name();
    result.next_undo->summary = view.hiding.visible_text(result.next_undo->summary);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  return result;
}

bool looks_at_workspace(const DiffCheckpoint& request) { return !request.to && !request.only_step; }

DiffCheckpoint::Result diff_checkpoint(History& history, const DiffCheckpoint& request,
                                       const Call& call) {
  if (request.raw && call.output == nullptr) {
    throw Error{
        Code::invalid_argument,
        "raw sends a byte stream, and this caller takes none; on the command line, give --output"};
  }
  if (request.only_step && request.to) {
    throw Error{Code::invalid_argument, "a step has its own end; give onlyStep or to, not both"};
  }
  const std::int64_t max_bytes = request.max_bytes.value_or(
      call.known_context().output_limit.value_or(limits::default_output_bytes));
  return with_changes(history, request, call,
                      [&](Transaction& store, ChangeSet changes, const std::optional<Step>& step,
                          const ChangeView& view) {
                        DiffCheckpoint::Result result =
                            render_diff(store, std::move(changes), request, max_bytes, call);
                        if (step && !request.to) {
                          result.step = describe_step(store, *step, view);
                        }
                        return result;
                      });
}

CompareFile::Result compare_file(History& history, const CompareFile& request, const Call& call) {
  DiffCheckpoint selection;
  selection.id = request.id;
  // A name that is not UTF-8 was listed with replacement characters, which no filter would match.
  if (request.path.find("\uFFFD") == std::string::npos) {
    selection.paths = {request.path};
  }
  selection.to = request.to;
  selection.include_ignored = request.include_ignored;
  selection.only_step = !request.to;
  return with_changes(
      history, selection, call,
      [&](Transaction& store, ChangeSet changes, const auto& /*step*/, const auto& /*view*/) {
        return render_file(store, std::move(changes), selection, request);
      });
}

}  // namespace envhost::checkpoint
