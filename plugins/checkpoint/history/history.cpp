#include "history/history.hpp"

#include <envhost/operations/environment.hpp>

#include "history/budget.hpp"
#include "history/patch.hpp"
#include "history/step_source.hpp"
#include "history/timeline.hpp"
#include "paths/real_path.hpp"
#include "store/commit_format.hpp"
#include "store/sweep.hpp"

namespace envhost::checkpoint {

// The locked store, with what a crash left behind cleared away.
class History::Turn {
 public:
  Turn(History& history, const Call& call, bool finishes_restore = true)
      : workspace{*history.setup_.next, call},
        store{accepted(history),
              [&] {
                call.throw_if_cancelled();
                if (const std::optional<Progress> progress =
                        history.recorder_.capturer().progress()) {
                  call.report(*progress);
                }
              }},
        capturer_{history.recorder_.capturer()} {
    if (store.ledger().unfinished) {
      sweep(store);
    }
    if (finishes_restore && history.needs_recovery()) {
      history.restorer_.finish_interrupted(store, workspace);
    }
  }

  // Runs `read`, and recovers from any damage that it meets.
  auto reading(const auto& read) {
    try {
      return read();
    } catch (const DamagedStore&) {
      capturer_.recover_from_damage(store);
      throw;
    }
  }

  RemoteWorkspace workspace;
  Store::Lock store;

 private:
  static Store& accepted(History& history) {
    if (!history.workspace_accepted_) {
      check_workspace(history.workspace_, history.settings_);
      history.workspace_accepted_ = true;
    }
    return history.store_;
  }

  Capturer& capturer_;
};

History::History(const Setup& setup, Settings settings)
    : setup_{setup},
      workspace_{real_path(setup.workspace)},
      settings_{completed(std::move(settings), setup, workspace_)},
      store_{settings_.store.value(), workspace_, setup.session},
      recorder_{setup, settings_},
      restorer_{setup, recorder_} {}

void History::take_before_change(const Call& call, const Occasion& occasion, Fd* command_mark) {
  Turn turn{*this, call};
  recorder_.take(turn.store, turn.workspace, occasion);
  recorder_.keep_within_caps(turn.store);
  if (command_mark != nullptr) {
    *command_mark = turn.store.mark_command();
  }
}

CreateCheckpoint::Result History::create(const Call& call, const Occasion& occasion) {
  const Concealment concealment = concealment_for(call);
  Turn turn{*this, call};
  CreateCheckpoint::Result result{
      .id = recorder_.take(turn.store, turn.workspace, occasion).id,
      .not_captured = concealment.visible(recorder_.capturer().mirror().not_captured())};
  recorder_.keep_within_caps(turn.store);
  return result;
}

void History::mark(const Call& call, std::string_view marker) {
  Turn turn{*this, call};
  // Half of that command's work would become a state of its own, where its undo would stop.
  if (marker == marker::open && !turn.store.no_command_runs()) {
    return;
  }
  recorder_.take(turn.store, turn.workspace, {.operation = marker, .only_if_changed = true});
  recorder_.capturer().save_stamps(turn.store);
}

void History::save_if_ephemeral(const Call& call) {
  if (recorder_.is_ephemeral()) {
    Turn turn{*this, call};
    recorder_.take(turn.store, turn.workspace,
                   {.operation = marker::look, .only_if_changed = true});
  }
}

// An absolute path may be the host's or, in a container, the one that commands see.
PathFilter History::filter_for(const CheckpointSelection& request, const Call& call) const {
  std::optional<std::vector<std::string>> paths = request.paths;
  if (paths &&
      std::ranges::any_of(*paths, [](const std::string& path) { return path.starts_with('/'); })) {
    const std::string inside =
        RemoteWorkspace{*setup_.next, call}.call(EnvironmentStatus{}).workspace;
    for (std::string& path : *paths) {
      if (!inside.empty() && (path + '/').starts_with(inside + '/')) {
        path.replace(0, inside.size(), ".");
      }
    }
  }
  return {paths, workspace_};
}

Concealment History::concealment_for(const Call& call, const PathFilter& chosen) const {
  Concealment concealment{RemoteWorkspace{*setup_.next, call}};
  concealment.check(chosen);
  return concealment;
}

void History::recover(const Call& call) {
  if (needs_recovery()) {
    const Turn turn{*this, call};
  }
}

bool History::may_seed(const Call& call) {
  if (const Recorder::Home home = recorder_.home(); home != Recorder::Home::unknown) {
    return home == Recorder::Home::sandbox;
  }
  // Another host may have begun the history since the first call.
  if (!asked_about_sandboxes_ || call.mutates()) {
    store_has_sandboxes_ = Recorder::has_met_sandboxes(store_.path());
    asked_about_sandboxes_ = true;
  }
  return store_has_sandboxes_;
}

void History::seed(const Call& call, const std::string& sandbox) {
  // An interrupted restore is finished afterwards, or it would log the sandbox while it is empty.
  Turn turn{*this, call, /*finishes_restore=*/false};
  restorer_.seed(turn.store, turn.workspace, sandbox);
}

ListCheckpoints::Result History::list(const ListCheckpoints& request, const Call& call) {
  const Concealment concealment = concealment_for(call);
  Turn turn{*this, call};
  return list_checkpoints(turn.store, request.session.value_or(setup_.session), request,
                          call.known_context().output_limit.value_or(limits::read_bytes),
                          concealment);
}

DiffCheckpoint::Result History::diff(const DiffCheckpoint& request, const Call& call) {
  const PathFilter filter = filter_for(request, call);
  const Concealment concealment = concealment_for(call, filter);
  const std::string session = request.session.value_or(setup_.session);
  Turn turn{*this, call};
  const Log& log = turn.store.log();
  if (!request.session) {
    check_has_history(log, session);
  }
  const Record to = request.to ? find_checkpoint(log, session, *request.to) : look(turn);
  const Record from = request.id == Undo::about.name ? undo_target(log, to)
                                                     : find_checkpoint(log, session, request.id);
  const std::int64_t max_bytes = request.max_bytes.value_or(
      call.known_context().output_limit.value_or(limits::default_output_bytes));
  ObjectDatabase& objects = turn.store.objects();
  return turn.reading([&] {
    check_paths_known(objects, from.tree_id(), to.tree_id(), filter);
    return render_diff(
        objects, concealment.visible(diff_trees(objects, from.tree_id(), to.tree_id(), filter)),
        request.include_ignored, max_bytes, call);
  });
}

ExportCheckpoint::Result History::send_files(const ExportCheckpoint& request, const Call& call) {
  const Concealment concealment = concealment_for(call);
  if (call.output == nullptr) {
    throw Error{Code::invalid_argument, "export_checkpoint needs a stream to send the files to"};
  }
  Turn turn{*this, call};
  const Record target = find_checkpoint(turn.store.log(), setup_.session, request.id);
  ObjectDatabase& objects = turn.store.objects();
  return turn.reading([&]() -> ExportCheckpoint::Result {
    const std::vector<Step> steps = steps_to_fill(objects, target.tree_id());
    StepSource records{objects, steps};
    std::string buffer(limits::mib / 4, '\0');
    while (const std::size_t count = records.read(buffer)) {
      call.throw_if_cancelled();
      call.output->write(Channel::data, {buffer.data(), count});
    }
    return {
        .id = target.id,
        .not_captured = concealment.visible(read_commit(objects, target.commit_id()).not_captured)};
  });
}

void History::erase() const { fs::remove_all(store_.path()); }

Record History::look(Turn& turn) {
  return recorder_.take(
      turn.store, turn.workspace,
      {.operation = marker::look, .looking = {.full_scan = true}, .only_if_changed = true});
}

// The first thing in a restore. It drops no checkpoint, however full the store is: the oldest may
// be the one that is wanted.
Record History::look_before_restore(Turn& turn) {
  if (!turn.store.no_command_runs()) {
    throw Error{Code::busy,
                "another envhost is running a command in this workspace; wait for it to end"};
  }
  return look(turn);
}

// Only once there is somewhere to go, so that a refused call leaves no step in the history.
Record History::take_rescue(Turn& turn, std::string summary) {
  return recorder_.take(
      turn.store, turn.workspace,
      {.operation = turn.workspace.cause().operation, .summary = std::move(summary)});
}

Restored History::restore(const RestoreCheckpoint& request, const Call& call) {
  const PathFilter filter = filter_for(request, call);
  const Concealment concealment = concealment_for(call, filter);
  Turn turn{*this, call};
  const Record target =
      find_checkpoint(turn.store.log(), request.session.value_or(setup_.session), request.id);
  const Record now = look_before_restore(turn);
  if (now.place != target.place) {
    const auto named = [](const Record& record) {
      return in_quotes(record.place.value_or("the host's folder"));
    };
    throw Error{Code::invalid_argument, "that checkpoint is of " + named(target) +
                                            ", and these settings work in " + named(now) +
                                            "; restore it with the settings that took it"};
  }
  turn.reading(
      [&] { check_paths_known(turn.store.objects(), now.tree_id(), target.tree_id(), filter); });
  const Record present = take_rescue(turn, target.id.substr(0, 8));
  Restoration restoration{
      setup_.session, target.id, target.tree, {}, {present.sequence, present.sequence}};
  for (const std::string& path : filter.paths()) {
    restoration.paths.push_back('/' + path);
  }
  return restorer_.restore(turn.store, turn.workspace, present, std::move(restoration),
                           concealment);
}

Restored History::step(Direction direction, const Call& call) {
  const Concealment concealment = concealment_for(call);
  Turn turn{*this, call};
  const Log& log = turn.store.log();
  check_has_history(log, setup_.session);
  const bool goes_back = direction == Direction::back;
  const Record target = (goes_back ? undo_target : redo_target)(log, look_before_restore(turn));
  const Record present = take_rescue(turn);
  // The other direction then leads to where it came from.
  Links links = target.links;
  (goes_back ? links.redo_to : links.undo_to) = present.sequence;
  return restorer_.restore(turn.store, turn.workspace, present,
                           {setup_.session, target.id, target.tree, {"/"}, links}, concealment);
}

}  // namespace envhost::checkpoint
