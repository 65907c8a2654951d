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
                   "After a restore: it existed then, is gone now and could not be brought back. "
                   "If it was only moved, redo returns it under its new name.");
  }
};

enum class ChangeKind : std::uint8_t { added, modified, deleted };
BOOST_DESCRIBE_ENUM(ChangeKind, added, modified, deleted)

struct FileChange {
  std::string path;
  ChangeKind change{};

  void fields(auto& field) {
    field.required("path", path, "A folder's ends in a slash.");
    field.required("change", change);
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
    field.required("operation", operation, "What was about to happen.");
    field.required("summary", summary);
  }
};

struct Checkpoint : CheckpointMoment {
  std::string time;
  bool concurrent = false;
  std::vector<NotCaptured> not_captured;
  std::optional<std::vector<FileChange>> changes;
  std::optional<std::int64_t> change_count;

  void fields(auto& field) {
    CheckpointMoment::fields(field);
    field.required("time", time);
    field.required("concurrent", concurrent,
                   "Commands were running, so files may be half written.");
    field.required("notCaptured", not_captured, "Up to 100 paths that it cannot bring back.");
    field.optional("changes", changes, "The first few from here to the next checkpoint.");
    field.optional("changeCount", change_count, "All of them.");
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
          "its operation ran, and shows what changed next.",
      .effect = Effect::none};

  std::int64_t offset = 0;
  std::int64_t limit = 100;

  void fields(auto& field) {
    SessionArgument::fields(field);
    field.optional("offset", offset, "Checkpoints to skip, to go on after hasMore.");
    field.optional("limit", limit, "The most to return.", {.min = 1, .max = 100'000});
  }

  struct Result {
    std::vector<Checkpoint> checkpoints;
    bool has_more = false;
    std::string store;

    void fields(auto& field) {
      field.required("checkpoints", checkpoints);
      field.required("hasMore", has_more);
      field.required("store", store, "The git directory that holds them, on the host.");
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
          "\"undo\" stands for the checkpoint that undo would go to.",
      .effect = Effect::none};

  std::optional<std::string> to;
  bool include_ignored = false;
  std::optional<std::int64_t> max_bytes;

  void fields(auto& field) {
    CheckpointSelection::fields(field);
    field.optional("to", to, "The checkpoint to compare with; by default the present.");
    field.optional("includeIgnored", include_ignored,
                   "Show the contents of ignored files, which often hold secrets.");
    field.optional("maxBytes", max_bytes, "The most to return.", {.max = limits::read_bytes});
  }

  struct Result {
    std::vector<FileChange> files;
    std::string patch;
    bool truncated = false;
    bool lossy = false;

    void fields(auto& field) {
      field.required("files", files);
      field.required("patch", patch);
      field.required("truncated", truncated, "Something was left out; narrow it with paths.");
      field.required("lossy", lossy, "Bytes that are not UTF-8 were replaced.");
    }
  };
};

struct Restored {
  std::string id;
  std::vector<std::string> changed;
  std::int64_t change_count = 0;
  std::vector<NotCaptured> not_captured;

  void fields(auto& field) {
    field.required("id", id, "The checkpoint that was restored.");
    field.required("changed", changed, "The first 1000 paths that were written or deleted.");
    field.required("changeCount", change_count, "All of them.");
    field.required("notCaptured", not_captured,
                   "Up to 100 paths left as they were, being uncaptured then or now.");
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

struct RestoreCheckpoint : CheckpointSelection {
  static constexpr About about{
      .name = "restore_checkpoint",
      .summary =
          "Put the workspace's files, or chosen paths, back as they were at a checkpoint. The "
          "present is saved first, so undo takes the restore back."};
  using Result = Restored;
};

struct Undo : Nothing {
  static constexpr About about{.name = "undo",
                               .summary =
                                   "Take back the latest change to the workspace's files: all that "
                                   "differs from the checkpoint "
                                   "before it, a person's edits since then included. "
                                   "diff_checkpoint with the id \"undo\" shows "
                                   "that first. Repeat it to go further back. It does not reach "
                                   "processes, .git, large files "
                                   "or anything outside the workspace."};
  using Result = Restored;
};

struct Redo : Nothing {
  static constexpr About about{
      .name = "redo", .summary = "Take back an undo or restore, unless files have changed since."};
  using Result = Restored;
};

}  // namespace envhost
