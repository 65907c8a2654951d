// The batches through which a layer captures and restores the workspace. Their byte streams are
// those of tree_record.hpp.
#pragma once

#include <envhost/operations/processes.hpp>
#include <envhost/tree_record.hpp>

namespace envhost {

// Without a token, the byte source lists what the caller has already, parents first. Sends a record
// for each path that differs since then, parents first, and small contents with them.
struct ScanWorkspace {
  static constexpr About about{.name = "scan_workspace",
                               .summary = "Report what changed since the last scan.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::optional<std::string> token;
  bool full = false;
  std::vector<std::string> targets;
  bool watch = true;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::vector<std::string> caches;
  std::int64_t max_file_size = max_snapshot_file;

  void fields(auto& field) {
    field.optional("token", token, "From the last scan.");
    field.optional("full", full, "Trust no watch.");
    field.optional("targets", targets, "Paths, as callers give them, to check and to resolve.");
    field.optional("watch", watch, "This and the rest count only without a token.");
    field.optional("include", include);
    field.optional("exclude", exclude);
    field.optional("caches", caches, "Folders whose contents and changes are of no interest.");
    field.optional("maxFileSize", max_file_size, "", {.max = max_snapshot_file});
  }

  struct Target {
    std::string given;
    std::string path;
    bool exists = false;
    bool through_link = false;

    void fields(auto& field) {
      field.required("given", given);
      field.required("path", path, "From the workspace's top.");
      field.optional("exists", exists);
      field.optional("throughLink", through_link, "The given path is a link to this one.");
    }
  };

  struct Result {
    std::optional<std::string> token;
    bool processes_running = false;
    bool ephemeral = false;
    std::optional<std::string> place;
    std::optional<std::string> sandbox;
    std::optional<std::string> folder;
    std::vector<Target> targets;

    void fields(auto& field) {
      field.optional("token", token, "Missing if the one given was unknown: ask without one.");
      field.optional("processesRunning", processes_running);
      field.optional("ephemeral", ephemeral, "The files die with their container or sandbox.");
      field.optional("place", place, "Names the files' home, if that is not the host's folder.");
      field.optional("sandbox", sandbox, "Which of that place's sandboxes they are in.");
      field.optional("folder", folder, "Changes if the workspace is deleted and made anew.");
      field.optional("targets", targets, "Those that lie in the workspace.");
    }
  };
};

// The byte source names files and links, and the content of each record lists the ids of the chunks
// that the caller has of that file. Sends each file as it is now, in that order. A record whose
// payload is `unchanged` asks for the state and the stamp alone.
struct ReadWorkspace : Nothing {
  static constexpr About about{.name = "read_workspace",
                               .summary = "Read many files.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = Nothing;
};

// Makes each path in the byte source what its record says. It follows no link, crosses no mount,
// and refuses a file that has changed since the last scan. It goes on past a path that fails.
struct ApplyToWorkspace : Nothing {
  static constexpr About about{.name = "apply_to_workspace",
                               .summary = "Write, delete and change many paths.",
                               .audience = Audience::internal};

  struct Result {
    std::int64_t failures = 0;
    std::string first_failure;
    std::string first_code;

    void fields(auto& field) {
      field.required("failures", failures);
      field.optional("firstFailure", first_failure);
      field.optional("firstCode", first_code);
    }
  };
};

// The byte source names files. Finds those that a process has open or mapped for writing.
struct FindWriters {
  static constexpr About about{.name = "find_writers",
                               .summary = "Name the processes that are writing to some files.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  bool deleted = false;
  bool only_mappings = false;

  void fields(auto& field) {
    field.optional("deleted", deleted, "Look for deleted files that had those names instead.");
    field.optional("onlyMappings", only_mappings, "Of deleted files.");
  }

  struct Writer {
    std::int64_t file = 0;
    std::string process;
    std::optional<std::int64_t> age_ms;

    void fields(auto& field) {
      field.required("file", file, "Its number in the request, from 0.");
      field.required("process", process, "For a message.");
      field.optional("ageMs", age_ms, "Missing if the process cannot be seen from there.");
    }
  };

  struct Result {
    std::vector<Writer> writers;
    void fields(auto& field) { field.required("writers", writers); }
  };
};

struct WaitForProcess : ProcessArgument {
  static constexpr About about{.name = "wait_for_process",
                               .summary = "Wait until a background process has done its work.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::optional<std::int64_t> wait_ms;
  bool until_prompt = false;

  void fields(auto& field) {
    ProcessArgument::fields(field);
    field.optional("waitMs", wait_ms, "By default there is no limit.");
    field.optional("untilPrompt", until_prompt, "It is a shell, and is done once it awaits input.");
  }

  struct Result {
    bool done = false;
    bool killed = false;

    void fields(auto& field) {
      field.required("done", done);
      field.optional("killed", killed, "A signal ended it.");
    }
  };
};

}  // namespace envhost
