// The batches through which a layer captures and restores the workspace. Their byte streams are
// those of tree_record.hpp.
#pragma once

#include <envhost/operation.hpp>
#include <envhost/tree_record.hpp>

namespace envhost {

// Without a token, the byte source lists what the caller has already, parents first. Sends a record
// for each path that differs since then, parents first, and small contents with them.
struct ScanWorkspace {
  static constexpr About about{.name = "scan_workspace",
                               .summary = "Report what changed since the last look.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::optional<std::string> token;
  bool full = false;
  std::vector<std::string> targets;
  bool watch = true;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::int64_t max_file_size = max_snapshot_file;

  void fields(auto& field) {
    field.optional("token", token, "From the last look.");
    field.optional("full", full, "Trust no watch.");
    field.optional("targets", targets, "Paths, as callers give them, to read in any case.");
    field.optional("watch", watch, "This and the rest count only without a token.");
    field.optional("include", include);
    field.optional("exclude", exclude);
    field.optional("maxFileSize", max_file_size, "", {.max = max_snapshot_file});
  }

  struct Result {
    std::optional<std::string> token;
    bool processes_running = false;
    bool ephemeral = false;
    std::optional<std::string> place;
    std::optional<std::string> sandbox;

    void fields(auto& field) {
      field.optional("token", token, "Missing if the one given was unknown: ask without one.");
      field.optional("processesRunning", processes_running);
      field.optional("ephemeral", ephemeral, "The files die with their container or sandbox.");
      field.optional("place", place, "Names the files' home, if that is not the host's folder.");
      field.optional("sandbox", sandbox, "Which of that place's sandboxes they are in.");
    }
  };
};

// The byte source names files and links. Sends each as it is now, with its contents, in that order.
struct ReadWorkspace {
  static constexpr About about{.name = "read_workspace",
                               .summary = "Read many files.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::int64_t max_file_size = max_snapshot_file;

  void fields(auto& field) {
    field.optional("maxFileSize", max_file_size, "", {.max = max_snapshot_file});
  }

  using Result = Nothing;
};

// Makes each path in the byte source what its record says, in depth-first order. It follows no
// link, and removes a folder only if that is empty. It goes on past a path that fails.
struct ApplyToWorkspace : Nothing {
  static constexpr About about{.name = "apply_to_workspace",
                               .summary = "Write, delete and change many paths.",
                               .audience = Audience::internal};

  struct Result {
    std::int64_t failures = 0;
    std::string first_failure;

    void fields(auto& field) {
      field.required("failures", failures);
      field.optional("firstFailure", first_failure);
    }
  };
};

}  // namespace envhost
