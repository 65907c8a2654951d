#include "history/restorer.hpp"

#include "history/step_source.hpp"
#include "store/commit_format.hpp"

namespace envhost::checkpoint {
namespace {

constexpr const char* journal_file = "envhost-restoring";
constexpr std::size_t most_changes_listed = 1000;

// What blocked a step comes first, since the list is cut short.
Restored report(const std::string& id, TreeDiff diff, const std::vector<NotCaptured>& left_out,
                const PathFilter& filter) {
  Restored result{.id = id, .not_captured = std::move(diff.blocked)};
  for (const Step& step : diff.steps) {
    if (!step.is_implied && ++result.change_count <= std::int64_t{most_changes_listed}) {
      result.changed.push_back(step.change().path);
    }
  }
  std::vector<NotCaptured>& listed = result.not_captured;
  listed.resize(std::min(listed.size(), most_not_captured));
  for (const NotCaptured& path : left_out) {
    if (listed.size() < most_not_captured &&
        (filter.takes(path.path) || filter.leads_on(path.path)) &&
        std::ranges::find(listed, path.path, &NotCaptured::path) == listed.end()) {
      listed.push_back(path);
    }
  }
  return result;
}

}  // namespace

// Reads every object first: those to be written, and those that are the way back.
TreeDiff Restorer::plan(Store::Lock& store, const Record& present, const Restoration& restoration) {
  try {
    const ObjectId tree = ObjectId::from_hex(restoration.tree).value_or(ObjectId{});
    TreeDiff diff = diff_trees(store.objects(), present.tree_id(), tree, {restoration.paths, "/"});
    for (const Step& step : diff.steps) {
      for (const Entry& entry : {step.from, step.to}) {
        if (entry.state.has_content()) {
          store.objects().read(entry.id);
        }
      }
    }
    return diff;
  } catch (const DamagedStore& damage) {
    recorder_.capturer().recover_from_damage(store);
    throw Error{damage.code(), std::string{"nothing was changed, because "} + damage.what()};
  }
}

Restored Restorer::restore(Store::Lock& store, const RemoteWorkspace& workspace,
                           const Record& present, Restoration restoration,
                           const Concealment& concealment) {
  TreeDiff diff = plan(store, present, restoration);
  workspace.cause().throw_if_cancelled();
  // From here on it runs to its end: half a restore is a state that nobody asked for.
  Call uncancellable = workspace.cause();
  uncancellable.cancel_fd = -1;
  uncancellable.output = nullptr;
  const RemoteWorkspace steady{*setup_.next, uncancellable};

  replace_file(store.path(), journal_file, to_text(to_object(restoration)));
  StepSource steps{store.objects(), diff.steps};
  ApplyToWorkspace::Result outcome;
  try {
    outcome = steady.call(ApplyToWorkspace{}, &steps);
  } catch (const Error& error) {
    if (error.code() == Code::unavailable) {
      throw Error{error.code(), error.what() + std::string{". The next call finishes the restore"}};
    }
    outcome = {.failures = 1, .first_failure = error.what()};
  }
  recorder_.take(store, steady,
                 {.operation = marker::restored,
                  .summary = restoration.id.substr(0, 8),
                  .links = restoration.session == setup_.session ? std::optional{restoration.links}
                                                                 : std::nullopt});
  fs::remove(store.path() / journal_file);
  sync_folder(store.path());
  if (outcome.failures > 0) {
    throw Error{Code::permission_denied,
                "the restore is incomplete: " + concealment.visible_text(outcome.first_failure) +
                    " (" + std::to_string(outcome.failures) +
                    " in all). Remove the cause and restore " + restoration.id.substr(0, 12) +
                    " again, or " + present.id.substr(0, 12) +
                    " to get back what was there before"};
  }
  Restored result = report(restoration.id, concealment.visible(std::move(diff)),
                           concealment.visible(recorder_.capturer().mirror().not_captured()),
                           {restoration.paths, "/"});
  setup_.emit(CheckpointRestored::type,
              to_object(CheckpointRestored{result.id, present.execution_id, present.operation,
                                           result.change_count}));
  return result;
}

// It needs no journal: the sandbox enters the log only at the end, and until then counts as new.
// Its own first state is never logged, so undo cannot lead there.
void Restorer::seed(Store::Lock& store, const RemoteWorkspace& workspace,
                    const std::string& sandbox) {
  const std::optional<Record> latest = store.log().latest();
  if (!latest || store.log().find([&](const Record& record) {
        return record.session == setup_.session && record.sandbox == sandbox;
      })) {
    return;
  }
  const Record fresh = recorder_.peek(store, workspace);
  if (fresh.place != latest->place) {
    return;
  }
  const TreeDiff diff = plan(store, fresh, {setup_.session, latest->id, latest->tree, {"/"}, {}});
  StepSource steps{store.objects(), diff.steps};
  const ApplyToWorkspace::Result outcome = workspace.call(ApplyToWorkspace{}, &steps);
  recorder_.take(store, workspace,
                 {.operation = marker::restored,
                  .summary = latest->id.substr(0, 8) + " into a new sandbox",
                  .links = latest->links});
  if (outcome.failures > 0) {
    throw Error{Code::permission_denied,
                "the new sandbox did not get all files of the last checkpoint: " +
                    outcome.first_failure + " (" + std::to_string(outcome.failures) +
                    " in all). Remove the cause and restore " + latest->id.substr(0, 12)};
  }
  setup_.log(LogLevel::info, "the new sandbox starts from checkpoint " + latest->id.substr(0, 12));
}

bool Restorer::was_interrupted(const fs::path& store) {
  return ::access((store.native() + '/' + journal_file).c_str(), F_OK) == 0;
}

void Restorer::finish_interrupted(Store::Lock& store, const RemoteWorkspace& workspace) {
  const std::string journal = read_file(store.path() / journal_file).value_or("");
  const Record present = recorder_.take(store, workspace,
                                        {.operation = RestoreCheckpoint::about.name,
                                         .summary = "finishing an interrupted restore",
                                         .looking = {.full_scan = true}});
  try {
    const auto restoration = from_object<Restoration>(parse_object(journal));
    restore(store, workspace, present, restoration, {});
    setup_.log(LogLevel::warning, "finished an interrupted restore of " + restoration.id +
                                      "; what was there before that is checkpoint " + present.id);
  } catch (const Error& error) {
    if (error.code() == Code::unavailable || error.code() == Code::cancelled) {
      throw;
    }
    // Trying for ever would block all work. Every state is in the log.
    fs::remove(store.path() / journal_file);
    setup_.log(LogLevel::error,
               std::string{"cannot finish an interrupted restore: "} + error.what());
  }
}

}  // namespace envhost::checkpoint
