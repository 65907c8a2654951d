// Brings a fork's work into its source. It names a path on the host, so no client may call it.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::wire {

struct MergeFork : RestoreOptions {
  static constexpr About about{.name = "merge_fork",
                               .summary = "Merge what has changed in a fork, as one step.",
                               .audience = Audience::internal};

  std::string name;
  std::string store;
  std::string base;
  std::string tip;
  bool from_start = false;

  void fields(auto& field) {
    field.required("name", name);
    field.required("store", store, "The fork's store, on the host.");
    field.required("base", base, "The checkpoint in it that the fork started from.");
    field.required("tip", tip, "The checkpoint in it to merge.");
    field.optional("fromStart", from_start,
                   "Find all that dropping the fork would lose, merged or not.");
    RestoreOptions::fields(field);
  }

  using Result = Restored;
};

}  // namespace envhost::wire
