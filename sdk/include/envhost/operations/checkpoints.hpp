// The workspace's history. Paths here start at the workspace, whatever the working directory is.
#pragma once

#include <envhost/operation.hpp>
#include <envhost/tree_record.hpp>

namespace envhost {

struct NotCaptured {
  std::string path;
  SkipReason reason{};
  std::optional<bool> missing{};

  void fields(auto& field) {
    field.required("path", path);
    field.required("reason", reason);
    field.optional("missing", missing,
                   "It existed then, and the forced undo or restore could not bring it back.");
  }
};

enum class ChangeKind : std::uint8_t { added, modified, deleted };
BOOST_DESCRIBE_ENUM(ChangeKind, added, modified, deleted)

struct FileChange {
  std::string path;
  ChangeKind change{};
  std::optional<std::int64_t> files{};
  std::optional<std::int64_t> added_lines{};
  std::optional<std::int64_t> deleted_lines{};

  void fields(auto& field) {
    field.required("path", path, "A folder's ends in a slash.");
    field.required("change", change);
    field.optional("files", files, "For an ignored folder: how many changed in it.");
    field.optional("addedLines", added_lines);
    field.optional("deletedLines", deleted_lines);
  }
};

// What the result of a call that changed files has under "changes".
struct StepChanges {
  static constexpr std::string_view key = "changes";

  std::string step;
  std::int64_t added = 0;
  std::int64_t modified = 0;
  std::int64_t deleted = 0;
  std::vector<std::string> paths;
  std::vector<std::string> lost;
  std::optional<std::vector<std::string>> git;
  std::optional<std::vector<NotCaptured>> not_captured;

  void fields(auto& field) {
    field.required("step", step, "For undo.");
    field.required("added", added);
    field.required("modified", modified);
    field.required("deleted", deleted);
    field.required("paths", paths, "The first few, sources first.");
    field.required("lost", lost, "What it destroyed that no checkpoint holds.");
    field.optional("git", git, "What it did to git's own state.");
    field.optional("notCaptured", not_captured, "What it wrote that no checkpoint holds.");
  }
};

// What the first result from a sandbox that has taken the place of a lost one has under "replaced".
struct Replacement {
  static constexpr std::string_view key = "replaced";

  std::string message;
  std::string checkpoint;
  std::string scope;
  std::vector<NotCaptured> not_captured{};

  void fields(auto& field) {
    field.required("message", message);
    field.required("checkpoint", checkpoint, "Whose files were brought back.");
    field.required("scope", scope, "How much of them: machine or workspace.");
    field.required("notCaptured", not_captured, "What is gone, since the checkpoint lacked it.");
  }
};

// The arguments that the checkpoint layer adds to other layers' operations.
inline constexpr std::string_view force_argument = "force";
inline constexpr std::string_view step_label_argument = "stepLabel";

// The operation of a listed change that no call made.
inline constexpr std::string_view outside_work = "outside";

struct StepName {
  std::string id;
  std::string operation;
  std::string summary;

  void fields(auto& field) {
    field.required("id", id);
    field.required("operation", operation);
    field.required("summary", summary);
  }
};

// Also the fields of the event that follows each checkpoint.
struct CheckpointMoment {
  static constexpr std::string_view type = "checkpoint_created";

  std::string id;
  std::string execution_id;
  std::string operation;
  std::string summary;

  void fields(auto& field) {
    field.required("id", id, "A git SHA. Checkpoints with no change between them share it.");
    field.required("executionId", execution_id);
    field.required("operation", operation, "What was about to happen; outside for others' work.");
    field.required("summary", summary);
  }
};

struct Checkpoint : CheckpointMoment {
  std::string time;
  bool concurrent = false;
  std::vector<NotCaptured> not_captured;
  std::optional<std::vector<FileChange>> changes;
  std::optional<std::int64_t> change_count;
  std::optional<std::string> step;
  std::optional<std::vector<std::string>> git;
  std::optional<std::vector<std::string>> lost;
  std::optional<bool> undone;

  void fields(auto& field) {
    CheckpointMoment::fields(field);
    field.required("time", time);
    field.required("concurrent", concurrent,
                   "Commands were running, so files may be half written.");
    field.required("notCaptured", not_captured, "Up to 100 paths that it cannot bring back.");
    field.optional("changes", changes, "The first few that its operation made.");
    field.optional("changeCount", change_count, "All of them.");
    field.optional("step", step, "For undo, if it changed something.");
    field.optional("git", git, "What it did to git's own state.");
    field.optional("lost", lost, "What it destroyed that no checkpoint holds.");
    field.optional("undone", undone);
  }
};

struct CreateCheckpoint {
  static constexpr About about{
      .name = "create_checkpoint",
      .summary =
          "Name the workspace's present state, to come back to with restore_checkpoint. One is "
          "taken before every change anyway, so this is only for marking a point worth keeping.",
      .effect = Effect::environment,
      .destructive = false};

  std::string label;

  void fields(auto& field) { field.optional("label", label, "Becomes its summary."); }

  struct Result {
    std::string id;
    std::vector<NotCaptured> not_captured;

    void fields(auto& field) {
      field.required("id", id);
      field.required("notCaptured", not_captured, "Up to 100 paths that it cannot bring back.");
    }
  };
};

struct SessionArgument {
  std::optional<std::string> session;

  void fields(auto& field) {
    field.optional("session", session, "Another session's history of this workspace.");
  }
};

struct ListCheckpoints : SessionArgument {
  static constexpr About about{
      .name = "list_checkpoints",
      .summary =
          "List the workspace's history, newest first. Each checkpoint is the state just before "
          "its operation ran, and shows what that changed.",
      .effect = Effect::none};

  std::int64_t offset = 0;
  std::int64_t limit = 100;
  std::optional<std::vector<std::string>> paths{};

  void fields(auto& field) {
    SessionArgument::fields(field);
    field.optional("offset", offset, "Checkpoints to skip, to go on after hasMore.");
    field.optional("limit", limit, "The most to return.", {.min = 1, .max = 100'000});
    field.optional("paths", paths, "Only steps that changed these, from the workspace's top.");
  }

  struct Result {
    std::vector<Checkpoint> checkpoints;
    bool has_more = false;
    std::string store;
    std::vector<NotCaptured> not_captured;

    void fields(auto& field) {
      field.required("checkpoints", checkpoints);
      field.required("hasMore", has_more);
      field.required("store", store, "The git directory that holds them, on the host.");
      field.optional("notCaptured", not_captured, "Up to 100 paths that the latest state lacks.");
    }
  };
};

struct CheckpointSelection : SessionArgument {
  std::string id;
  std::optional<std::vector<std::string>> paths;

  void fields(auto& field) {
    field.required(
        "id", id,
        "A checkpoint's id, its first 4 or more characters, its label, or an executionId for the "
        "state before that call.");
    field.optional("paths", paths, "Only these files and folders, from the workspace's top.");
    SessionArgument::fields(field);
  }
};

struct DiffCheckpoint : CheckpointSelection {
  static constexpr About about{
      .name = "diff_checkpoint",
      .summary =
          "Show what has changed since a checkpoint, as a list of files and a unified diff. The id "
          "\"undo\" shows the step that undo would take back.",
      .effect = Effect::none,
      .gives_bytes = true};

  std::optional<std::string> to;
  bool include_ignored = false;
  std::optional<std::int64_t> max_bytes;
  bool only_step = false;
  bool stat = false;
  bool raw = false;

  void fields(auto& field) {
    CheckpointSelection::fields(field);
    field.optional("to", to, "The checkpoint to compare with; by default the present.");
    field.optional("includeIgnored", include_ignored,
                   "Show the contents of ignored files, which often hold secrets.");
    field.optional("maxBytes", max_bytes, "The most to return.", {.max = limits::read_bytes});
    field.optional("onlyStep", only_step, "Show just what the step with that id changed.");
    field.optional("stat", stat, "Count each file's lines, and give no patch.");
    field.optional("raw", raw,
                   "Send the exact patch, binary files included, as a stream of any size.",
                   {.operator_only = true});
  }

  struct Result {
    std::vector<FileChange> files;
    std::string patch;
    bool truncated = false;
    bool lossy = false;
    std::optional<std::vector<std::string>> git;
    std::optional<Checkpoint> step;

    void fields(auto& field) {
      field.required("files", files);
      field.required("patch", patch);
      field.required("truncated", truncated, "Something was left out; narrow it with paths.");
      field.required("lossy", lossy, "Bytes that are not UTF-8 were replaced.");
      field.optional("git", git, "How git's own state differs.");
      field.optional("step", step, "The step that is shown, if it is one step.");
    }
  };
};

struct ListChanges : SessionArgument {
  static constexpr About about{
      .name = "list_changes",
      .summary = "List the paths that have changed since a checkpoint, and who changed each.",
      .effect = Effect::none,
      .audience = Audience::operators};

  std::optional<std::string> id;

  void fields(auto& field) {
    field.optional("id", id,
                   "By default the session's latest label, or else its first checkpoint.");
    SessionArgument::fields(field);
  }

  struct Change : FileChange {
    std::vector<std::string> sessions{};
    bool outside = false;

    void fields(auto& field) {
      FileChange::fields(field);
      field.required("sessions", sessions, "Those whose steps changed it.");
      field.required("outside", outside, "A person or another program changed it.");
    }
  };

  struct Result {
    std::optional<Checkpoint> since;
    std::vector<Change> changes;
    std::int64_t change_count = 0;
    std::vector<std::string> git;
    std::optional<StepName> next_undo;
    std::vector<NotCaptured> not_captured;

    void fields(auto& field) {
      field.optional("since", since, "Missing if the session has no history.");
      field.required("changes", changes, "The first 1000.");
      field.required("changeCount", change_count, "All of them.");
      field.required("git", git, "How git's own state differs.");
      field.optional("nextUndo", next_undo, "The step that undo would take back.");
      field.required("notCaptured", not_captured, "Up to 100 paths that no checkpoint holds.");
    }
  };
};

struct ListSessions : Nothing {
  static constexpr About about{
      .name = "list_sessions",
      .summary = "List the sessions that have a history of this workspace.",
      .effect = Effect::none,
      .audience = Audience::operators};

  struct Session {
    std::string name;
    std::string time;
    std::int64_t steps = 0;
    std::optional<StepName> latest{};

    void fields(auto& field) {
      field.required("name", name);
      field.required("time", time, "Of its latest call.");
      field.required("steps", steps, "How many of its calls changed something.");
      field.optional("latest", latest, "The latest of those.");
    }
  };

  struct Result {
    std::vector<Session> sessions;
    void fields(auto& field) { field.required("sessions", sessions, "The latest first."); }
  };
};

struct Restored {
  std::string id;
  std::vector<std::string> changed;
  std::int64_t change_count = 0;
  std::vector<NotCaptured> not_captured;
  std::optional<StepName> step;
  std::optional<std::vector<StepName>> passed_over;
  std::optional<std::vector<std::string>> merged;
  std::optional<std::vector<std::string>> git;
  std::optional<std::vector<std::string>> kept_refs;

  void fields(auto& field) {
    field.required("id", id, "The checkpoint that was restored, or the one before the step.");
    field.required("changed", changed, "The first 1000 paths that were written or deleted.");
    field.required("changeCount", change_count, "All of them.");
    field.required("notCaptured", not_captured,
                   "Up to 100 paths left as they were, being uncaptured then or now.");
    field.optional("step", step, "The step that was taken back.");
    field.optional("passedOver", passed_over, "Up to 20 later steps, which stay.");
    field.optional("merged", merged, "Files in which others' later edits were kept.");
    field.optional("git", git, "What was done to git's own state.");
    field.optional("keptRefs", kept_refs, "Git refs that stay, since outside work moved them.");
  }
};

struct RestoreOptions {
  bool force = false;
  bool dry_run = false;

  void fields(auto& field) {
    field.optional("force", force, "Go ahead despite a conflict, even if others' work goes too.");
    field.optional("dryRun", dry_run, "Only say what would change.");
  }
};

struct CheckpointRestored {
  static constexpr std::string_view type = "checkpoint_restored";

  std::string id;
  std::string execution_id;
  std::string operation;
  std::int64_t change_count = 0;

  void fields(auto& field) {
    field.required("id", id);
    field.required("executionId", execution_id);
    field.required("operation", operation);
    field.required("changeCount", change_count);
  }
};

struct RestoreCheckpoint : CheckpointSelection, RestoreOptions {
  static constexpr About about{
      .name = "restore_checkpoint",
      .summary =
          "Put the workspace's files, or chosen paths, back as they were at a checkpoint, whoever "
          "has changed them since. The present is saved first, so undo takes the restore back."};

  void fields(auto& field) {
    CheckpointSelection::fields(field);
    RestoreOptions::fields(field);
  }

  using Result = Restored;
};

struct Undo : RestoreOptions {
  static constexpr About about{
      .name = "undo",
      .summary =
          "Take back one step: what your latest changing call did to the workspace's files and to "
          "git's state. Other people's edits stay. If it cannot be done whole, it answers conflict "
          "and changes nothing. Repeat it to go further back. It does not reach processes, or "
          "anything outside the workspace."};

  std::optional<std::string> step;
  bool turn = false;

  void fields(auto& field) {
    field.optional("step", step, "An earlier step instead: its id, or its call's executionId.");
    field.optional("turn", turn, "All steps since the last prompt that an agent's hook reported.",
                   {.operator_only = true});
    RestoreOptions::fields(field);
  }

  using Result = Restored;
};

struct Redo : RestoreOptions {
  static constexpr About about{
      .name = "redo",
      .summary = "Take back the latest undo or restore, unless you have changed files since."};
  using Result = Restored;
};

}  // namespace envhost
