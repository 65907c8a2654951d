// The operations for a workspace that is copied to another machine and back.
#pragma once

#include <envhost/operations/archives.hpp>

namespace envhost::wire {

// Sends zero-terminated lines, each a signature of a path's kind, mode and contents, a space, and
// the path. Lasting containers keep them, so the format must stay as it is.
struct DescribeTree : PathArgument {
  static constexpr About about{.name = "describe_tree",
                               .summary = "List a folder's paths with their signatures.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = Nothing;
};

// The input is describe_tree's output for the fresh copy, followed by the current copy as tar.
struct MergeArchive : PathArgument {
  static constexpr About about{
      .name = "merge_archive",
      .summary = "Make in a folder the changes that were made in its copy.",
      .audience = Audience::internal};

  std::int64_t base_bytes = 0;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.required("baseBytes", base_bytes, "The first part's length.",
                   {.max = 1024 * limits::mib});
  }

  struct Result {
    std::int64_t conflicts = 0;
    StringMap copies{};

    void fields(auto& field) {
      field.required("conflicts", conflicts, "Changed on both sides. Both versions are kept.");
      field.optional("copies", copies, "Up to 1000 of those, and where the archive's version is.");
    }
  };
};

}  // namespace envhost::wire
