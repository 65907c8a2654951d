// The checkpoint middleware: saves the workspace before every change, and can put it back.
#include <envhost/operations/environment.hpp>
#include <envhost/operations/processes.hpp>

#include "change_gate.hpp"
#include "history/history.hpp"
#include "history/sandbox_guard.hpp"
#include "summary.hpp"
#include "text/random_id.hpp"

namespace envhost::checkpoint {
namespace {

using Work = ChangeGate::Work;

bool reaches_workspace(std::string_view operation) {
  return operation != EnvironmentStatus::about.name && operation != LocateWorkspace::about.name;
}

class Checkpoints final : public Middleware {
 public:
  using Settings = checkpoint::Settings;

  explicit Checkpoints(const Setup& given)
      : Middleware{given}, history_{setup(), from_object<Settings>(given.settings)} {
    offer<CreateCheckpoint>([this](const CreateCheckpoint& request, Call& call) {
      guard_.admit(call);
      const ChangeGate::Pass pass{gate_, Work::other_change, call};
      used_ = true;
      return history_.create(call, {.operation = call.operation,
                                    .summary = one_line(request.label),
                                    .beside_commands = pass.beside_commands()});
    });
    offer<ListCheckpoints>([this](const auto& request, Call& call) {
      admit_if_recovering(call);
      return history_.list(request, call);
    });
    offer<DiffCheckpoint>([this](const auto& request, Call& call) {
      if (request.to) {
        admit_if_recovering(call);
      } else {
        guard_.admit(call);
      }
      return history_.diff(request, call);
    });
    offer<ExportCheckpoint>([this](const auto& request, Call& call) {
      admit_if_recovering(call);
      return history_.send_files(request, call);
    });
    offer_restore<RestoreCheckpoint>(
        [this](const auto& request, Call& call) { return history_.restore(request, call); });
    offer_restore<Undo>([this](Undo, Call& call) { return history_.undo(call); });
    offer_restore<Redo>([this](Redo, Call& call) { return history_.redo(call); });
  }

  Result call(Call& call) override {
    if (call.mutates()) {
      return change(call);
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
      mark_end(call);
    } else if (reaches_workspace(call.operation)) {
      guard_.admit(call);
      if (!recovered_) {
        history_.recover(call);
        recovered_ = true;
      }
    }
    return next(call);
  }

  void close(Closing how) override {
    if (how == Closing::detach || !setup().lasting) {
      mark_end({.context = to_object(Context{.execution_id = random_id()})});
    } else if (setup().settings.contains("store")) {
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
  }

  template <class Operation, class Function>
  void offer_restore(Function restore) {
    offer<Operation>([this, restore](const Operation& request, Call& call) {
      guard_.admit(call);
      const ChangeGate::Pass pass{gate_, Work::restore, call};
      used_ = true;
      recovered_ = false;
      return restore(request, call);
    });
  }

  // Reading the history starts no sandbox, unless a restore is to be finished first.
  void admit_if_recovering(Call& call) {
    if (history_.needs_recovery()) {
      guard_.admit(call);
    }
  }

  Result change(Call& call) {
    const bool is_pinned = guard_.admit(call);
    const bool is_command = call.operation == ExecuteCommand::about.name;
    std::optional<ChangeGate::Pass> pass;
    pass.emplace(gate_, is_command ? Work::command : Work::other_change, call);
    LockedFile command_mark;
    const json::object& arguments = call.arguments.object();
    try {
      history_.take_before_change(call,
                                  {.operation = call.operation,
                                   .summary = summary_of(arguments),
                                   .looking = {.targets = targets_of(arguments)},
                                   .beside_commands = pass->beside_commands()},
                                  is_command ? &command_mark.fd : nullptr);
    } catch (...) {
      const Error error = current_error();
      throw Error{error.code(), error.cause() + " (so no checkpoint could be taken, and " +
                                    std::string{call.operation} + " was not run)"};
    }
    used_ = true;
    if (!is_pinned) {
      guard_.admit(call);  // that checkpoint may have been the first of a sandbox
    }
    // A terminal's input is one long call, and the process would outlast it anyway.
    if (call.operation == WriteToProcess::about.name) {
      pass.reset();
    }
    Result result = next(call);
    save_change(call);
    return result;
  }

  // A change that may have died with its sandbox must not be reported as done.
  void save_change(const Call& call) {
    try {
      history_.save_if_ephemeral(call);
    } catch (...) {
      const Error error = current_error();
      if (error.code() == Code::unavailable) {
        throw Error{error.code(),
                    error.cause() + " (" + std::string{call.operation} +
                        " has run, but what it changed was not saved and may be " +
                        "gone; look before you repeat it)",
                    {.may_have_run = true, .cause = error.cause()}};
      }
      setup().log(LogLevel::warning,
                  std::string{"cannot save what a call changed: "} + error.what());
    }
  }

  Result prepare(Call& call) {
    Result result = next(call);
    if (is_connected(call)) {
      guard_.admit(call);
      history_.mark(call, marker::open);
    }
    return result;
  }

  // What the last change did belongs in the history too. A failure must not block the end.
  void mark_end(Call call) {
    try {
      if (used_ && is_connected(call)) {
        guard_.admit(call);
        history_.mark(call, marker::close);
      }
    } catch (...) {
      setup().log(LogLevel::warning,
                  std::string{"cannot take a last checkpoint: "} + current_error().what());
    }
  }

  [[nodiscard]] bool is_connected(const Call& call) const {
    return RemoteWorkspace{*setup().next, call}.call(EnvironmentStatus{}).status ==
           Status::connected;
  }

  History history_;
  SandboxGuard guard_{setup(), history_};
  ChangeGate gate_;
  std::atomic<bool> used_{false};
  std::atomic<bool> recovered_{false};
};

}  // namespace
}  // namespace envhost::checkpoint

ENVHOST_PLUGIN(envhost::checkpoint::Checkpoints, "checkpoint", ENVHOST_VERSION,
               "Saves the workspace before every change, for undo, redo, diff and restore.")
