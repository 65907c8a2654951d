// The checkpoint middleware: records each change to the workspace as a step, and can take it back.
#include <envhost/operations/environment.hpp>

#include "history/activity.hpp"
#include "history/forks.hpp"
#include "history/paused_steps.hpp"
#include "history/step_runner.hpp"
#include "review/review.hpp"
#include "review/timeline.hpp"
#include "summary.hpp"
#include "text/random_id.hpp"

namespace envhost::checkpoint {
namespace {

bool reaches_workspace(std::string_view operation) {
  return operation != EnvironmentStatus::about.name && operation != LocateWorkspace::about.name;
}

void add_property(json::object& schema, std::string_view name, json::object property) {
  json::value& properties = schema["properties"];
  (properties.is_object() ? properties.get_object() : properties.emplace_object())[name] =
      std::move(property);
}

class Checkpoints final : public Middleware {
 public:
  using Settings = checkpoint::Settings;

  explicit Checkpoints(const Setup& given)
      : Middleware{given}, history_{setup(), from_object<Settings>(given.settings)} {
    offer<CreateCheckpoint>(
        [this](const auto& request, Call& call) { return create(request, admitted(call)); });
    offer<ListCheckpoints>([this](const auto& request, Call& call) {
      return list_checkpoints(history_, request, recovered(call));
    });
    offer<ListSessions>(
        [this](ListSessions, Call& call) { return list_sessions(history_, recovered(call)); });
    offer<ListChanges>([this](const auto& request, Call& call) {
      return list_changes(history_, request, admitted(call));
    });
    offer<DiffCheckpoint>([this](const auto& request, Call& call) {
      return diff_checkpoint(history_, request,
                             looks_at_workspace(request) ? admitted(call) : recovered(call));
    });
    offer<ReadTimeline>([this](const auto& request, Call& call) {
      return read_timeline(history_, request, recovered(call));
    });
    offer<CompareFile>([this](const auto& request, Call& call) {
      return compare_file(history_, request, recovered(call));
    });
    offer<CapturePresent>(
        [this](CapturePresent, Call& call) { return capture_present(history_, admitted(call)); });
    offer<RestoreCheckpoint>([this](const auto& request, Call& call) {
      return restorer_.restore(request, settled(call, request));
    });
    offer<Undo>([this](const auto& request, Call& call) {
      return restorer_.undo(request, settled(call, request));
    });
    offer<Redo>([this](const auto& request, Call& call) {
      return restorer_.redo(request, settled(call, request));
    });
    offer<wire::MergeFork>([this](const auto& request, Call& call) {
      return restorer_.merge(request, settled(call, request));
    });
    offer<wire::RecordActivity>([this](const auto& request, Call& call) {
      return record_activity(history_, request, admitted(call));
    });
    offer<wire::FollowChanges>([this](const auto& request, Call& call) {
      follow_changes(history_, request, admitted(call));
      return Nothing{};
    });
    offer<ExportCheckpoint>([this](const auto& request, Call& call) {
      return export_checkpoint(history_, request, recovered(call));
    });
    offer<ShareCheckpoints>([this](const auto& request, Call& call) {
      return share_checkpoints(history_, request, request.id ? recovered(call) : admitted(call));
    });
    offer<wire::SaveMachine>([this](const auto& request, Call& call) {
      return history_.covers_machine()
                 ? save_machine(history_, request, request.id ? recovered(call) : admitted(call))
                 : wire::SaveMachine::Result{};
    });
    offer<wire::LoadMachine>([this](const auto& request, Call& call) {
      load_machine(history_, request, call);
      return Nothing{};
    });
    offer<AdoptCheckpoints>([this](const auto& request, Call& call) {
      adopt_checkpoints(history_, request, call);
      return Nothing{};
    });
  }

  Result call(Call& call) override {
    Result result = pass_on(call);
    if (answers_a_caller(call.operation)) {
      restorer_.tell_of_replacement(call, result);
    }
    return result;
  }

  void close(Closing how) override {
    const Call call{.context = to_object(Context{.execution_id = random_id()})};
    const bool is_deleted = how == Closing::destroy && setup().lasting;
    if (!is_deleted) {
      capture_last(call);
    }
    runner_.end_process_step(call, /*captures=*/false);
    history_.finish();
    if (is_deleted && setup().settings.contains("store")) {
      history_.erase();  // otherwise it goes with the state folder
    }
  }

 private:
  void declare_traits(Traits& below) const override {
    if (below.adds_denied_paths) {
      throw Error{Code::invalid_argument,
                  "its diffs would show what [policy] deny_paths hides; put \"policy\" before "
                  "\"checkpoint\" in the pipeline"};
    }
    backend_reports_changes_ = below.reports_changes;
  }

  void amend(Description& operation) const override {
    if (operation.audience != Audience::internal && operation.output_schema &&
        reaches_workspace(operation.name)) {
      add_property(
          *operation.output_schema, Replacement::key,
          {{"type", "object"}, {"description", "If a lost sandbox was replaced: what came back."}});
      const std::lock_guard lock{public_mutex_};
      public_operations_.insert(operation.name);
    }
    if (destroys_its_target(operation.name)) {
      add_property(
          operation.input_schema, force_argument,
          {{"type", "boolean"}, {"description", "Go ahead even if undo could not take it back."}});
    }
    if (feeds_a_process(operation.name)) {
      add_property(operation.input_schema, step_label_argument,
                   {{"type", "string"},
                    {"description",
                     "For a shell on a terminal: names a step that lasts until the next prompt. If "
                     "it is empty, this call is no step."},
                    {"x-operator-only", true}});
    }
    if (operation.mutates() && operation.audience != Audience::internal &&
        operation.output_schema) {
      add_property(*operation.output_schema, StepChanges::key,
                   {{"type", "object"},
                    {"description",
                     "If files changed: the step for undo, the counts added, modified and deleted, "
                     "the first paths, and what was lost."}});
    }
  }

  Result pass_on(Call& call) {
    if (call.mutates()) {
      used_ = true;
      return runner_.run(recovered(call));
    }
    if (call.operation == Prepare::about.name) {
      return prepare(call);
    }
    if (call.operation == StartEnvironment::about.name) {
      Result result = next(call);
      guard_.admit(call);
      return result;
    }
    if (call.operation == StopEnvironment::about.name) {
      capture_last(call);
    } else if (reaches_workspace(call.operation)) {
      guard_.admit(call);
      if (may_be_interrupted_) {
        recovered(call);
        may_be_interrupted_ = false;
      }
    }
    return next(call);
  }

  bool answers_a_caller(std::string_view operation) const {
    const std::lock_guard lock{public_mutex_};
    return public_operations_.contains(operation);
  }

  // These three prepare for a call, each more than the one before. Merely reading the history
  // starts no sandbox, unless a restore is to be finished first.
  Call& recovered(Call& call) {
    if (restorer_.was_interrupted()) {
      guard_.admit(call);
      restorer_.finish_interrupted(call);
    }
    return call;
  }

  Call& admitted(Call& call) {
    guard_.admit(call);
    used_ = true;
    return recovered(call);
  }

  Call& settled(Call& call, const RestoreOptions& options) {
    admitted(call);
    if (!options.dry_run) {
      runner_.end_process_step(call);
      may_be_interrupted_ = true;
    }
    return call;
  }

  CreateCheckpoint::Result create(const CreateCheckpoint& request, const Call& call) {
    const ChangeView view = history_.view_for(call);
    const RemoteWorkspace workspace = history_.workspace_for(call);
    const std::unique_ptr<Transaction> store = history_.begin(workspace);
    Recorder& recorder = history_.recorder();
    recorder.capturer().retry_if_room(*store);
    const Record head = recorder.capture(*store, workspace);
    recorder.log_call(*store, call, head, one_line(request.label), {},
                      /*sync=*/!request.label.empty());
    CreateCheckpoint::Result result{
        head.id, view.hiding.visible(recorder.capturer().mirror()->not_captured())};
    history_.maintain(*store);
    return result;
  }

  // Saves the present, and what makes the next run quick.
  void capture_now(const Call& call) {
    const RemoteWorkspace workspace = history_.workspace_for(call);
    const std::unique_ptr<Transaction> store = history_.begin(workspace);
    history_.recorder().capture(*store, workspace);
    history_.recorder().capturer().save_stamps(*store);
  }

  Result prepare(Call& call) {
    Result result = next(call);
    if (is_connected(call)) {
      guard_.admit(call);
      capture_now(recovered(call));
    }
    return result;
  }

  // A failure must not block the end.
  void capture_last(Call call) {
    try {
      if (used_ && is_connected(call)) {
        guard_.admit(call);
        runner_.end_process_step(call);
        capture_now(recovered(call));
      }
    } catch (...) {
      setup().log(LogLevel::warning,
                  std::string{"cannot take a last checkpoint: "} + current_error().what());
    }
  }

  [[nodiscard]] bool is_connected(const Call& call) const {
    return history_.workspace_for(call).call(EnvironmentStatus{}).status == Status::connected;
  }

  // The host asks for the traits once, before any call.
  mutable bool backend_reports_changes_ = false;
  mutable std::mutex public_mutex_;
  mutable std::set<std::string, std::less<>> public_operations_;
  History history_;
  Restorer restorer_{history_};
  SandboxGuard guard_{history_, restorer_};
  StepRunner runner_{history_, guard_, backend_reports_changes_};
  std::atomic<bool> used_{false};
  std::atomic<bool> may_be_interrupted_{true};
};

}  // namespace
}  // namespace envhost::checkpoint

ENVHOST_PLUGIN(envhost::checkpoint::Checkpoints, "checkpoint", ENVHOST_VERSION,
               "Records every change to the workspace as a step, for undo, redo, diff and restore.")
