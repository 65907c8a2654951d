// What the checkpoint layer asks a guest, to tell a program's changes from a person's.
#pragma once

#include <envhost/operation.hpp>

namespace envhost::wire {

struct MarkActivity : Nothing {
  static constexpr About about{.name = "mark_activity",
                               .summary = "Tell whether any process has run between two calls.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  struct Result {
    std::string mark;
    void fields(auto& field) { field.required("mark", mark, "Stays the same while all sleep."); }
  };
};

// The byte source names paths. A missing one counts as changed when the folder above it did.
struct FindOlderPaths {
  static constexpr About about{.name = "find_older_paths",
                               .summary = "Pick the paths that last changed before some time.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::int64_t time_ms = 0;

  void fields(auto& field) { field.required("timeMs", time_ms, "Since 1970."); }

  struct Result {
    std::vector<std::int64_t> paths;
    void fields(auto& field) { field.required("paths", paths, "Their numbers in the request."); }
  };
};

}  // namespace envhost::wire
