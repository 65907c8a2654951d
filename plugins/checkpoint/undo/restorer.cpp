#include "undo/restorer.hpp"

#include "history/activity.hpp"
#include "history/forks.hpp"
#include "paths/real_path.hpp"
#include "undo/owner_transfer.hpp"
#include "undo/torn_files.hpp"
#include "undo/tree_transfer.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view journal_note = "restoring";
constexpr std::size_t most_changes_listed = 1000;
constexpr std::size_t most_steps_named = 20;

std::string place_of(const Record& record) {
  return in_quotes(record.place.value_or("the host's folder"));
}

void check_same_place(const Record& wanted, const Record& present) {
  if (wanted.place != present.place) {
    throw Error{Code::invalid_argument, "that checkpoint is of " + place_of(wanted) +
                                            ", and these settings work in " + place_of(present) +
                                            "; restore it with the settings that took it"};
  }
}

// What stood in the way comes first, since the list is cut short.
Restored report(Transaction& store, const ObjectId& now, Plan plan, const ChangeView& view,
                const Mirror& mirror) {
  std::vector<Difference> reowned;
  for (const auto& [path, change] : plan.owners) {
    reowned.push_back({path, {change.state}, {change.state}});
  }
  ChangeSet changes{store, now, plan.target, {{}, view.hiding, true}, reowned};
  Restored result{.change_count = std::ssize(changes.lines)};
  for (FileChange& line :
       std::span{changes.lines}.first(std::min(changes.lines.size(), most_changes_listed))) {
    result.changed.push_back(std::move(line.path));
  }
  std::vector<NotCaptured> left = std::move(plan.notes.left);
  const std::vector<Difference> differences =
      changes.left_out.empty() ? std::vector<Difference>{} : diff_trees(store, now, plan.target);
  const std::vector<Rename> renames = find_renames(store, differences);
  for (NotCaptured& path : changes.left_out) {
    const bool is_renamed = std::ranges::any_of(renames, [&](const Rename& rename) {
      return lies_in(stored_path(path.path), rename.to->path);
    });
    path.missing = is_renamed ? std::nullopt : std::optional{true};
    left.push_back(std::move(path));
  }
  std::ranges::copy_if(mirror.not_captured(), std::back_inserter(left),
                       [&](const NotCaptured& path) {
                         return entry_at(store, plan.target, path.path).is_uncaptured();
                       });
  for (NotCaptured& path : view.hiding.visible(std::move(left))) {
    if (result.not_captured.size() < most_listed &&
        (view.filter.takes(path.path) || view.filter.leads_on(path.path)) &&
        std::ranges::count(result.not_captured, path.path, &NotCaptured::path) == 0) {
      result.not_captured.push_back(std::move(path));
    }
  }
  result.merged = first_of(view.hiding.visible(std::move(plan.notes.merged)), most_listed);
  result.git = first_of(std::move(changes.git), most_listed);
  result.kept_refs = first_of(std::move(plan.notes.kept_refs), most_listed);
  return result;
}

// The checkpoint of the fork's that was merged last, unless that merge may have been taken back.
std::string last_merged(Transaction& store, const wire::MergeFork& request) {
  std::string tip = request.base;
  for_each_step(store, [&](const Step& step) {
    const bool is_merge = step.call.operation == wire::MergeFork::about.name && !step.undone &&
                          step.has_completed() && step.call.execution_id.starts_with(request.base);
    if (is_merge) {
      tip = step.call.execution_id.substr(request.base.size());
    }
    return !is_merge && (step.undone || step.call.operation != RestoreCheckpoint::about.name);
  });
  return store.has(ObjectId::parse(tip)) ? tip : request.base;
}

// A guest that is killed while it replaces a file leaves the new one under a temporary name.
ObjectId without_staged_files(Transaction& store, const ObjectId& tree, const ObjectId& wanted) {
  TreeEdits staged;
  for (const Difference& difference : diff_trees(store, wanted, tree)) {
    if (const std::string name = last_name(difference.path);
        difference.from.is_absent() && difference.to.state.has_content() &&
        name.starts_with(".envhost-") && name.ends_with(".tmp")) {
      staged[difference.path] = {};
    }
  }
  return edit_tree(store, tree, staged);
}

Replacement replacement_of(Transaction& store, const Record& latest, const ObjectId& now,
                           bool has_machine) {
  std::vector<NotCaptured> gone = Mirror{store, latest.tree_id(), ""}.not_captured();
  std::erase_if(
      gone, [&](const NotCaptured& path) { return !entry_at(store, now, path.path).is_absent(); });
  return {std::string{"The environment had ended, and this is a new one. It has the "} +
              (has_machine ? "files" : "workspace") + " of the last checkpoint, but not " +
              (has_machine ? "" : "the files outside the workspace, ") +
              "the processes and shells that were running, what they wrote after that checkpoint, "
              "or the paths that were not captured.",
          latest.id, has_machine ? "machine" : "workspace", std::move(gone)};
}

}  // namespace

// One undo, redo or restore.
struct Restorer::Work {
  Transaction& store;
  const RemoteWorkspace& workspace;
  const ChangeView& view;
  const RestoreOptions& options;
  Record present;
  std::string id;  // of the checkpoint that it goes by
  std::optional<std::int64_t> reverts{};
  std::set<std::int64_t> parts{};
  std::string summary = id.substr(0, 8);
  ObjectId now = present.tree_id();
  std::optional<Reversal> reversal{};  // once its call has been logged
};

// A restore waits for an upload, and refuses beside a command.
std::unique_ptr<Transaction> Restorer::begin_alone(const RemoteWorkspace& workspace) {
  // A command that its client has just cancelled takes a moment to end.
  const Clock::time_point end_of_grace = Clock::now() + std::chrono::milliseconds{300};
  for (const Deadline deadline = after_ms(10'000);;
       std::this_thread::sleep_for(std::chrono::milliseconds{20})) {
    std::unique_ptr<Transaction> store = history_.begin(workspace);
    const auto runs = [&](StepKind kind) {
      return std::ranges::any_of(store->state().open_steps, [&](const OpenStep& step) {
        // Each session has its own sandboxes.
        const std::size_t split = step.site.find('\n');
        return step.kind == kind &&
               (split == std::string::npos ||
                step.site.substr(split + 1) == history_.setup().session) &&
               store->is_held(step.sequence);
      });
    };
    if (runs(StepKind::command) && Clock::now() > end_of_grace) {
      throw Error{
          Code::busy,
          "a command is still running in this workspace; wait for it or cancel it, then try again"};
    }
    if (!runs(StepKind::command) && !runs(StepKind::files)) {
      // A call that has not reported its end may never have run, as when the user refused it.
      for (OpenStep& step : store->state().open_steps) {
        step.sure_until_ms = 0;
      }
      store->free_space();  // a plan writes trees, so on a full disk it needs the reserve
      history_.recorder().capturer().retry_if_room(*store);
      return store;
    }
    if (Clock::now() > deadline) {
      throw Error{Code::busy, "another call is still changing the workspace; try again after it"};
    }
    workspace.throw_if_cancelled();
  }
}

Restored Restorer::undo(const Undo& request, const Call& call) {
  if (request.turn && request.step) {
    throw Error{Code::invalid_argument, "give a step or turn, not both"};
  }
  if (request.turn) {
    return take_back(call, request, turn_to_undo);
  }
  return take_back(call, request, [&](Transaction& store, const Asker& asker) {
    Step step = request.step
                    ? find_step_or_turn(store, asker.session, *request.step, /*with_undone=*/false)
                    : step_to_undo(store, asker);
    // An undo that found nothing to do, as when the work was stashed, does not use the step up.
    const auto undoes_it = [&](const Record& record) {
      return record.change && record.change->reverts == step.call.sequence;
    };
    if (const std::optional<Record> undo =
            step.undone ? store.find_record(undoes_it) : std::nullopt;
        undo && undo->change.value().from_tree != undo->tree) {
      throw Error{Code::not_found,
                  "the step " + step.id().substr(0, 8) + " has been undone already"};
    }
    return step;
  });
}

Restored Restorer::redo(const Redo& request, const Call& call) {
  return take_back(call, request, step_to_redo);
}

Restored Restorer::take_back(const Call& call, const RestoreOptions& options,
                             const std::function<Step(Transaction&, const Asker&)>& choose) {
  const ChangeView view = history_.view_for(call);
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::unique_ptr<Transaction> store = begin_alone(workspace);
  const Asker asker{history_.setup().session, call.known_context().client};
  // With no history there is nothing to undo, and no reason to take a first snapshot.
  if (store->next_sequence() == 1) {
    choose(*store, asker);
  }
  const Record present = history_.recorder().capture(*store, workspace);
  const Step step = choose(*store, {asker.session, asker.client, present.site()});
  check_same_place(step.call, present);
  std::vector<StepName> passed_over = steps_after(*store, step, most_steps_named);
  Work work{*store, workspace, view, options, present, step.id(), step.call.sequence, step.parts};
  Restored result = history_.reading(*store, [&] {
    Planner planner{*store, workspace, view, step, options.force};
    return carry_out(work, planner);
  });
  result.step = step.name();
  result.step->summary = view.hiding.visible_text(result.step->summary);
  for (StepName& name : passed_over) {
    name.summary = view.hiding.visible_text(std::move(name.summary));
  }
  result.passed_over = std::move(passed_over);
  return result;
}

Restored Restorer::restore(const RestoreCheckpoint& request, const Call& call) {
  const ChangeView view = history_.view_for(call, request.paths);
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::unique_ptr<Transaction> store = begin_alone(workspace);
  const State checkpoint =
      find_checkpoint(*store, request.session.value_or(history_.setup().session), request.id);
  const Record present = history_.recorder().capture(*store, workspace, {.scan = {.full = true}});
  check_same_place(checkpoint.record, present);
  Work work{*store, workspace, view, request, present, checkpoint.record.id};
  return history_.reading(*store, [&] {
    check_paths_known(*store, work.now, checkpoint.record.tree_id(), view.filter);
    Planner planner{*store, workspace, view, checkpoint, work.now, request.force};
    return carry_out(work, planner);
  });
}

Restored Restorer::merge(const wire::MergeFork& request, Call call) {
  call.context.edit()["executionId"] = request.base + request.tip;  // for last_merged()
  const ChangeView view = history_.view_for(call);
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::unique_ptr<Transaction> store = begin_alone(workspace);
  const Record present = history_.recorder().capture(*store, workspace, {.scan = {.full = true}});
  store->share_contents_of(request.store, /*copies=*/false);
  const auto tree_of = [&](const std::string& checkpoint) {
    const std::optional<ObjectId> tree = tree_of_commit(*store, checkpoint);
    if (!tree) {
      throw Error{Code::unsupported,
                  "the fork's checkpoints cannot be linked into the store; keep [checkpoint] store "
                  "on the state folder's file system"};
    }
    return *tree;
  };
  Work work{*store, workspace, view, request, present, request.tip};
  work.summary = request.name;
  return history_.reading(*store, [&] {
    Planner planner{*store,
                    workspace,
                    view,
                    request.name,
                    {tree_of(request.from_start ? request.base : last_merged(*store, request)),
                     tree_of(request.tip), work.now, /*counts_index=*/request.from_start},
                    request.force};
    return carry_out(work, planner);
  });
}

// The call is logged only once it is about to change something, so that a refusal leaves no trace.
Plan Restorer::plan_and_reopen(Work& work, Planner& planner) {
  Recorder& recorder = history_.recorder();
  for (std::size_t round = 0;; ++round) {
    Plan plan = planner.plan(work.now);
    if (work.options.dry_run) {
      return plan;
    }
    work.workspace.throw_if_cancelled();
    if (!work.reversal) {
      const Call& call = work.workspace.cause();
      history_.note_client(work.store, call);
      const Record logged = recorder.log_call(work.store, call, work.present, work.summary);
      work.reversal = {logged.sequence,
                       logged.operation,
                       logged.summary,
                       logged.site(),
                       "",
                       "",
                       work.reverts,
                       {work.parts.begin(), work.parts.end()}};
      // What an agent's open call changes from now on is no part of a step that may be undone.
      std::erase_if(work.store.state().open_steps,
                    [](const OpenStep& step) { return step.kind == StepKind::hooked; });
    }
    if (plan.notes.to_reopen.empty()) {
      return plan;
    }
    std::string records;
    for (const auto& [path, mode] : plan.notes.to_reopen) {
      encode({path, {.kind = NodeKind::folder, .mode = mode}, Payload::unchanged}, records);
      if (path == top_path) {
        break;  // nothing else can be reached yet, or is known to need it
      }
    }
    BytesSource source{records};
    const ApplyToWorkspace::Result outcome = work.workspace.call(ApplyToWorkspace{}, &source);
    const ObjectId before =
        std::exchange(work.now, recorder.peek(work.store, work.workspace, /*full_scan=*/true));
    if (work.now == before || round > max_snapshot_depth) {
      throw Error{Code::permission_denied,
                  "nothing was changed, because " + in_quotes(plan.notes.to_reopen[0].first) +
                      " cannot be made readable again. " + outcome.first_failure};
    }
    planner.note_reopened(plan, work.now);
  }
}

Restored Restorer::carry_out(Work& work, Planner& planner) {
  Transaction& store = work.store;
  Recorder& recorder = history_.recorder();
  const RemoteWorkspace steady = work.workspace.uncancellable();
  // A file that changes between the scan and the write gets the plan made once more.
  for (bool may_retry = true;; may_retry = false) {
    Plan plan = plan_and_reopen(work, planner);
    const ObjectId target = plan.target;
    const OwnerChanges owners = plan.owners;
    Restored result = report(store, work.present.tree_id(), std::move(plan), work.view,
                             *recorder.capturer().mirror());
    result.id = work.id;
    if (work.options.dry_run) {
      return result;
    }
    Reversal& reversal = work.reversal.value();
    reversal.from = work.now.hex();
    reversal.target = target.hex();
    store.free_space();  // on a full disk, this gives up the reserve
    store.flush();
    // Owners come first, since a file that comes back may get its folder's. They need no journal:
    // after a crash, the same undo sets the rest.
    if (const std::optional<Error> refusal = transfer_owners(steady, owners, &OwnerChange::wanted);
        refusal && !work.options.force) {
      transfer_owners(steady, owners, &OwnerChange::present);
      throw Error{refusal->code(), "nothing was changed, because of this: " +
                                       work.view.hiding.visible_text(refusal->what()) +
                                       "; run it as root, or with force to take back the rest"};
    }
    store.write_note(journal_note, to_text(to_object(reversal)), /*sync=*/true);
    const std::optional<Error> failure = transfer(store, steady, work.now, target);
    const std::optional<Error> stuck =
        failure ? move_on_to(store, steady, target, work.now) : std::nullopt;
    if (failure) {
      transfer_owners(steady, owners, &OwnerChange::present);
    }
    work.present = recorder.capture(store, steady, {.reversal = &reversal, .completes = !failure});
    work.now = work.present.tree_id();
    store.remove_note(journal_note);
    if (!failure) {
      history_.setup().emit(CheckpointRestored::type,
                            to_object(CheckpointRestored{
                                result.id, work.workspace.cause().known_context().execution_id,
                                reversal.operation, result.change_count}));
      return result;
    }
    if (stuck || !may_retry || failure->code() != Code::conflict) {
      const std::string cause = work.view.hiding.visible_text(failure->what());
      throw Error{failure->code(),
                  stuck ? cause +
                              ". Some files were changed already, and could not be put back; "
                              "remove the cause, and try again"
                        : "nothing was changed, because of this: " + cause,
                  failure->details()};
    }
  }
}

std::optional<Error> Restorer::transfer(Transaction& store, const RemoteWorkspace& workspace,
                                        const ObjectId& from, const ObjectId& to, bool is_exact) {
  try {
    const TreeTransfer transfer{store, from, to, is_exact};
    std::unordered_map<std::string, Entry> written = transfer.written();
    written.insert(transfer.linked().begin(), transfer.linked().end());
    history_.recorder().capturer().expect_written(std::move(written));
    const ApplyToWorkspace::Result outcome = transfer.apply(workspace);
    if (outcome.failures == 0) {
      return {};
    }
    return Error{
        code_named(outcome.first_code),
        outcome.first_failure + (outcome.failures > 1
                                     ? " (and " + std::to_string(outcome.failures - 1) + " more)"
                                     : "")};
  } catch (const Error& error) {
    if (error.code() == Code::unavailable) {
      throw Error{error.code(), error.what() + std::string{". The next call finishes the restore"}};
    }
    return error;
  }
}

// The workspace is somewhere between the two trees. A path that is in neither state stays.
std::optional<Error> Restorer::move_on_to(Transaction& store, const RemoteWorkspace& workspace,
                                          const ObjectId& from, const ObjectId& to,
                                          bool may_be_torn) {
  const ObjectId now = history_.recorder().peek(store, workspace);
  RevertNotes notes;
  try {
    const ObjectId mended =
        may_be_torn ? edit_tree(store, now, mend_torn_files(store, from, to, now)) : now;
    const ObjectId target =
        revert_trees(store, to, from, mended, {OnConflict::keep_present}, notes);
    return transfer(store, workspace, now, without_staged_files(store, target, to));
  } catch (const Error& error) {
    if (!is_damage(error)) {
      throw;
    }
    return error;
  }
}

// It needs no journal: the sandbox enters the log only at the end, and until then counts as new.
void Restorer::seed(const Call& call, const std::string& sandbox) {
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::unique_ptr<Transaction> store = history_.begin(workspace);
  const std::string& session = history_.setup().session;
  // Whoever starts a host that makes a sandbox for each run expects a new one.
  const bool is_unexpected = has_met_sandbox_.exchange(true) || history_.setup().lasting;
  const std::optional<Record> latest =
      store->find_record([&](const Record& record) { return record.session == session; });
  if (!latest || store->find_record([&](const Record& record) {
        return record.session == session && record.sandbox == sandbox;
      })) {
    return;
  }
  Recorder& recorder = history_.recorder();
  const std::string image = Image::id_in(*store);
  const ObjectId fresh = recorder.peek(*store, workspace);
  if (recorder.facts().place != latest->place) {
    return;
  }
  RevertNotes notes;
  const bool has_machine = history_.covers_machine() && Image::id_in(*store) == image;
  const std::optional<Error> failure = history_.reading(*store, [&] {
    const bool is_exact = history_.covers_machine();
    ObjectId target = is_exact ? latest->tree_id()
                               : revert_trees(*store, latest->tree_id(), fresh, fresh,
                                              {OnConflict::go_back, /*is_restore=*/true}, notes);
    if (is_exact && !has_machine) {
      history_.setup().log(LogLevel::warning,
                           "the image has changed, so the new container gets "
                           "only the workspace of the last checkpoint");
      target = with_machine_of(*store, target, fresh);
    }
    // A mounted workspace has outlived its container, and may be newer than the checkpoint.
    if (is_exact && !recorder.facts().ephemeral) {
      target = with_machine_of(*store, fresh, target);
    }
    std::optional<Error> error = transfer(*store, workspace, fresh, target, is_exact);
    if (error && (is_damage(*error) || error->code() == Code::cancelled)) {
      throw Error{*error};
    }
    return error;
  });
  const Call marker{.operation = restored_marker, .context = call.context};
  const Record present = recorder.capture(*store, workspace);
  recorder.log_call(*store, marker, present, latest->id.substr(0, 8) + " into a new sandbox", {},
                    /*sync=*/true);
  if (failure) {
    throw Error{failure->code(),
                std::string{"the new sandbox did not get all files of the last checkpoint: "} +
                    failure->what() + ". Remove the cause and restore " + latest->id.substr(0, 12)};
  }
  history_.setup().log(LogLevel::info,
                       "the new sandbox starts from checkpoint " + latest->id.substr(0, 12));
  if (is_unexpected) {
    Replacement replacement = replacement_of(*store, *latest, present.tree_id(), has_machine);
    const std::lock_guard lock{untold_mutex_};
    untold_ = std::move(replacement);
  }
}

void Restorer::tell_of_replacement(const Call& call, Result& result) {
  std::unique_lock lock{untold_mutex_};
  std::optional<Replacement> replacement = std::exchange(untold_, {});
  lock.unlock();
  if (replacement) {
    replacement->not_captured =
        history_.view_for(call).hiding.visible(std::move(replacement->not_captured));
    result.edit()[Replacement::key] = to_object(*replacement);
  }
}

bool Restorer::was_interrupted() const { return history_.store().has_note(journal_note); }

void Restorer::finish_interrupted(const Call& call) {
  const RemoteWorkspace workspace = history_.workspace_for(call);
  const std::unique_ptr<Transaction> store = history_.begin(workspace);
  const std::optional<std::string> journal = store->read_note(journal_note);
  if (!journal) {
    return;  // it was another host's, which has finished
  }
  Recorder& recorder = history_.recorder();
  const RemoteWorkspace steady = workspace.uncancellable();
  try {
    const auto reversal = from_object<Reversal>(parse_object(*journal));
    recorder.peek(*store, workspace, /*full_scan=*/true);
    const std::optional<Record> head = store->head(reversal.site);
    if (recorder.site() != reversal.site || !head ||
        wire::are_other_folders(head->folder, recorder.facts().folder)) {
      throw Error{Code::not_found, "it was of other files than these"};
    }
    // The crash may have come after the last record, and before the journal was removed.
    if (!head->change || !head->change->completes ||
        head->change->steps != std::vector{reversal.sequence}) {
      const std::optional<Error> failure = move_on_to(
          *store, steady, ObjectId::parse(reversal.from), ObjectId::parse(reversal.target),
          /*may_be_torn=*/reversal.boot != wire::boot_id());
      recorder.capture(*store, steady, {.reversal = &reversal, .completes = !failure});
      if (failure) {
        throw Error{*failure};
      }
      history_.setup().log(LogLevel::warning, "finished an interrupted " + reversal.operation +
                                                  " of " + reversal.summary);
    }
  } catch (const Error& error) {
    if (error.code() == Code::unavailable || error.code() == Code::cancelled) {
      throw;
    }
    // The journal waits for room, and the call goes on, since it may be the one that makes room.
    if (is_no_room(error)) {
      history_.setup().log(LogLevel::warning,
                           std::string{"an interrupted restore waits for room: "} + error.what());
      return;
    }
    // Trying for ever would block all work. Every state is in the log.
    history_.setup().log(LogLevel::error,
                         std::string{"cannot finish an interrupted restore: "} + error.what());
  }
  store->remove_note(journal_note);
}

}  // namespace envhost::checkpoint
