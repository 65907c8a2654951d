// The history as a page shows it: all sessions together, a page at a time, and file by file.
#pragma once

#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/network.hpp>

namespace envhost {

// How a call ended, apart from what it did to files.
struct StepOutcome {
  std::optional<std::int64_t> duration_ms{};
  std::optional<std::int64_t> exit_code{};
  std::optional<std::string> failure{};
  std::vector<NetworkConnection> connections{};

  void fields(auto& field) {
    field.optional("durationMs", duration_ms);
    field.optional("exitCode", exit_code);
    field.optional("failure", failure,
                   "An error's code, timed_out, or failed if an agent's hook said no more.");
    field.optional("connections", connections, "The first 20 places that it connected to.");
  }
};

struct TimelineEntry : Checkpoint {
  std::int64_t sequence = 0;
  std::string session{};
  std::optional<std::string> client{};
  std::string after{};
  bool running = false;
  bool unsure = false;
  std::optional<StepOutcome> outcome{};

  void fields(auto& field) {
    Checkpoint::fields(field);
    field.required("sequence", sequence,
                   "Later entries have higher ones. A prompt's turn is the step turn:SEQUENCE.");
    field.required("session", session);
    field.optional("client", client, "An agent's conversation starts with hook:.");
    field.required("after", after, "The checkpoint that it ended in.");
    field.required("running", running);
    field.required("unsure", unsure, "It may hold others' work, so undoing it takes force.");
    field.optional("outcome", outcome);
  }
};

struct ReadTimeline {
  static constexpr About about{
      .name = "read_timeline",
      .summary =
          "List the prompts, calls and outside work of all sessions, newest first, with how each "
          "call ended.",
      .effect = Effect::none,
      .audience = Audience::operators};

  std::optional<std::int64_t> before{};
  std::int64_t limit = 50;
  std::string search{};
  std::optional<std::vector<std::string>> paths{};
  std::optional<std::string> unless_version{};

  void fields(auto& field) {
    field.optional("before", before, "Only entries with a lower sequence.");
    field.optional("limit", limit, "The most to return.", {.min = 1, .max = 1000});
    field.optional("search", search,
                   "Only entries with this text in their summary, id, paths or hosts.");
    field.optional("paths", paths, "Only steps that changed these, from the workspace's top.");
    field.optional("unlessVersion", unless_version, "List nothing if this is still the version.");
  }

  struct Result {
    std::vector<TimelineEntry> entries{};
    std::optional<std::int64_t> next{};
    std::string version{};

    void fields(auto& field) {
      field.required("entries", entries);
      field.optional("next", next, "Give it as before to go on. A long search returns early.");
      field.required("version", version, "It changes whenever the history does.");
    }
  };
};

struct CapturePresent : Nothing {
  static constexpr About about{
      .name = "capture_present",
      .summary = "Record any outside work, and tell the id of the present state.",
      .effect = Effect::none,
      .audience = Audience::operators};

  struct Result {
    std::string id;
    std::optional<std::string> origin;

    void fields(auto& field) {
      field.required("id", id);
      field.optional("origin", origin, "For a fork: the checkpoint that it began with.");
    }
  };
};

struct CompareFile {
  static constexpr About about{
      .name = "compare_file",
      .summary = "Give one file of a diff_checkpoint: its patch, and both of its versions.",
      .effect = Effect::none,
      .audience = Audience::operators};

  std::string id;
  std::string path;
  std::optional<std::string> to;
  bool include_ignored = false;
  std::int64_t max_bytes = limits::mib;

  void fields(auto& field) {
    field.required("id", id, "A step, or with to a checkpoint.");
    field.required("path", path, "From the workspace's top.");
    field.optional("to", to, "The checkpoint to compare with.");
    field.optional("includeIgnored", include_ignored, "Show an ignored file's contents too.");
    field.optional("maxBytes", max_bytes, "A larger version is left out.",
                   {.max = 16 * limits::mib});
  }

  struct Result {
    std::string patch{};
    std::optional<std::string> before{};
    std::optional<std::string> after{};
    bool hidden = false;

    void fields(auto& field) {
      field.required("patch", patch, "Empty for a folder, and for what is not captured.");
      field.optional("before", before, "In base64.");
      field.optional("after", after, "In base64.");
      field.required("hidden", hidden, "It is ignored, so its contents were left out.");
    }
  };
};

}  // namespace envhost
