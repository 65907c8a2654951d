// envhost status, log, show, diff, sessions, undo, redo and restore
#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/history_text.hpp"
#include "wire/activity.hpp"

namespace envhost::host::cli {
namespace {

// Like git's, these commands work from any folder of the workspace, and take paths from there.
class HistoryCommand : public Command {
 public:
  int run(Invocation& invocation, const Words& words) final {
    invocation_ = &invocation;
    subfolder_ = invocation.find_workspace_above();
    invocation.require_checkpoints();
    run_in_workspace(words);
    return 0;
  }

 protected:
  virtual void run_in_workspace(const Words& words) = 0;

  [[nodiscard]] bool wants_json() const { return invocation_->globals().json; }

  // Prints the whole result under --json, and otherwise the text that `format` makes of it.
  template <class Operation, class Format>
  void show(Operation request, const Format& format, Sink* output = nullptr) {
    const Result result =
        invocation_->call(Operation::about.name, to_object(request), {.output = output});
    if (wants_json()) {
      print_json(result.object());
    } else {
      print(format(from_object<typename Operation::Result>(result.object())));
    }
  }

  [[nodiscard]] std::optional<std::vector<std::string>> paths_from(const Words& words,
                                                                   std::size_t first) const {
    std::vector<std::string> paths;
    for (const std::string& word : std::span{words.all}.subspan(std::min(first, words.size()))) {
      paths.push_back(subfolder_.empty() || word.empty() ? word : (subfolder_ / word).native());
    }
    return paths.empty() ? std::nullopt : std::optional{std::move(paths)};
  }

 private:
  Invocation* invocation_ = nullptr;
  std::filesystem::path subfolder_;
};

// A command that prints diffs.
class DiffingCommand : public HistoryCommand {
 public:
  void declare(Options& options) override {
    options.flag("--stat", diff_.stat, "Only the paths, with the lines added and deleted");
    options.flag("--name-status", names_only_, "Only the paths, each after A, M or D");
    options.flag("--ignored", diff_.include_ignored, "Also the contents of ignored files");
  }

 protected:
  [[nodiscard]] bool has_chosen_format() const { return diff_.stat || names_only_; }

  // What goes to a pipe is a patch for `git apply`.
  void show_diff(DiffCheckpoint request, bool with_heading) {
    request.include_ignored = diff_.include_ignored;
    request.stat = diff_.stat;
    request.max_bytes = limits::read_bytes;
    request.raw = !has_chosen_format() && !wants_json() && ::isatty(STDOUT_FILENO) == 0;
    if (with_heading && !wants_json()) {
      DiffCheckpoint heading = request;
      heading.max_bytes = 0;
      heading.raw = heading.stat = false;
      show(heading, [](const DiffCheckpoint::Result& diff) {
        return step_text(diff.step.value(), /*with_changes=*/false);
      });
    }
    StandardStreams output;
    show(
        request,
        [&](const DiffCheckpoint::Result& diff) {
          if (diff.truncated) {
            write_all(STDERR_FILENO,
                      request.raw ? "envhost: the patch lacks the contents of a file that is over "
                                    "100 MiB or no longer stored\n"
                                  : "envhost: the diff is cut short; narrow it with -- PATH\n");
          }
          if (names_only_) {
            return name_status_text(diff.files);
          }
          return request.stat                   ? stat_text(diff)
                 : request.raw && !with_heading ? ""
                                                : patch_text(diff);
        },
        request.raw ? &output : nullptr);
  }

 private:
  DiffCheckpoint diff_;
  bool names_only_ = false;
};

class StatusCommand final : public HistoryCommand {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        "status",
        "Show what has changed since the session's latest label or its start, and who changed it",
        "[ID]",
        0,
        1,
        "  envhost status\n  envhost status 3f2a"};
  }

  void run_in_workspace(const Words& words) override {
    ListChanges request;
    request.id = words.size() > 0 ? std::optional{words[0]} : std::nullopt;
    show(request, status_text);
  }
};

class Log final : public DiffingCommand {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"log",          "Show the steps and outside work, newest first, and what each changed",
            "[-- PATH...]", 0,
            any_number,     "  envhost log -n 100\n  envhost log -p -- src/main.c"};
  }

  void declare(Options& options) override {
    count_option(options, "-n", request_.limit, "The most to show (default: 20)");
    options.flag("-p,--patch", with_patches_, "Also each step's patch");
    DiffingCommand::declare(options);
  }

  void run_in_workspace(const Words& words) override {
    request_.paths = paths_from(words, 0);
    show(request_, [this](ListCheckpoints::Result history) {
      // A prompt is older than its steps, but reads best as their heading.
      for (auto turn = history.checkpoints.begin(), entry = turn;
           entry != history.checkpoints.end();) {
        if ((entry++)->operation == wire::prompt_marker) {
          std::rotate(std::exchange(turn, entry), std::prev(entry), entry);
        }
      }
      for (const Checkpoint& step : history.checkpoints) {
        if (step.step && (with_patches_ || has_chosen_format())) {
          DiffCheckpoint diff;
          diff.id = *step.step;
          diff.paths = request_.paths;
          diff.only_step = true;
          show_diff(diff, /*with_heading=*/true);
        } else {
          print(step_text(step));
        }
      }
      return log_footer(history);
    });
  }

 private:
  ListCheckpoints request_{{}, 0, 20};
  bool with_patches_ = false;
};

class Show final : public DiffingCommand {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"show",
            "Show one step and its patch; by default the one that undo would take back",
            "[STEP] [-- PATH...]",
            0,
            any_number,
            "  envhost show\n  envhost show --stat 3f2a"};
  }

  void run_in_workspace(const Words& words) override {
    if (words.before_dashes > 1) {
      throw Error{Code::invalid_argument, "show takes one step; put -- before paths"};
    }
    DiffCheckpoint request;
    request.id = words.before_dashes > 0 ? words[0] : std::string{Undo::about.name};
    request.paths = paths_from(words, words.before_dashes);
    request.only_step = true;
    show_diff(request, /*with_heading=*/true);
  }
};

class Diff final : public DiffingCommand {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"diff",
            "Show the changes since a checkpoint, or what undo would take back",
            "[ID [TO]] [-- PATH...]",
            0,
            any_number,
            "  envhost diff\n  envhost diff --stat 3f2a\n  envhost diff 3f2a 9c01 -- src\n  "
            "envhost diff 3f2a > work.patch"};
  }

  void run_in_workspace(const Words& words) override {
    if (words.before_dashes > 2) {
      throw Error{Code::invalid_argument, "diff takes at most two ids; put -- before paths"};
    }
    DiffCheckpoint request;
    request.id = words.before_dashes > 0 ? words[0] : std::string{Undo::about.name};
    if (words.before_dashes == 2) {
      request.to = words[1];
    }
    request.paths = paths_from(words, words.before_dashes);
    show_diff(request, /*with_heading=*/false);
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& words) const override {
    return code == Code::not_found && words.before_dashes > 0 ? "put -- before paths" : "";
  }
};

class Sessions final : public HistoryCommand {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "sessions",
            .summary = "List the sessions that have a history of this workspace",
            .examples = "  envhost sessions"};
  }

  void run_in_workspace(const Words& /*words*/) override { show(ListSessions{}, sessions_text); }
};

template <class Operation>
class RestoringCommand : public HistoryCommand {
 public:
  void declare(Options& options) override {
    options.flag("--force", request_.force,
                 "Go ahead despite a conflict, even if others' work goes too");
    options.flag("--dry-run", request_.dry_run, "Only say what would change");
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::conflict
               ? "--force goes ahead, and --force --dry-run shows what that would change"
               : "";
  }

 protected:
  void carry_out(std::string_view done, std::string_view to_do) {
    show(request_, [&](const Restored& restored) {
      return restored_text(restored, request_.dry_run ? to_do : done);
    });
  }

  Operation request_;
};

class UndoCommand final : public RestoringCommand<Undo> {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"undo",   "Take back the latest step, or a named one, and keep everyone else's work",
            "[STEP]", 0,
            1,        "  envhost undo --dry-run\n  envhost undo\n  envhost undo 3f2a"};
  }

  void declare(Options& options) override {
    options.flag("--turn", request_.turn, "All steps since the agent's last prompt");
    RestoringCommand::declare(options);
  }

  void run_in_workspace(const Words& words) override {
    request_.step = words.size() > 0 ? std::optional{words[0]} : std::nullopt;
    carry_out("undid", "would undo");
  }
};

class RedoCommand final : public RestoringCommand<Redo> {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "redo",
            .summary = "Take back the latest undo or restore",
            .examples = "  envhost redo"};
  }

  void run_in_workspace(const Words& /*words*/) override {
    carry_out("took back", "would take back");
  }
};

class Restore final : public RestoringCommand<RestoreCheckpoint> {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"restore",      "Put the workspace, or some paths, back as they were at a checkpoint",
            "ID [PATH...]", 1,
            any_number,     "  envhost restore 3f2a\n  envhost restore 3f2a src/main.c docs"};
  }

  void run_in_workspace(const Words& words) override {
    request_.id = words[0];
    request_.paths = paths_from(words, 1);
    carry_out("restored", "would restore");
  }
};

}  // namespace

void add_history_commands(Commands& commands) {
  add<StatusCommand, Log, Show, Diff, Sessions, UndoCommand, RedoCommand, Restore>(commands);
}

}  // namespace envhost::host::cli
