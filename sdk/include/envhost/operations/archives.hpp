// Whole trees, as tar streams.
#pragma once

#include <envhost/operations/files.hpp>

namespace envhost {

struct ArchiveCounts {
  std::int64_t files = 0;
  std::int64_t directories = 0;
  std::int64_t bytes = 0;
  std::int64_t skipped = 0;

  void fields(auto& field) {
    field.required("files", files, "Files and links.");
    field.required("directories", directories);
    field.required("bytes", bytes, "Of the files' contents.");
    field.required("skipped", skipped, "Sockets, FIFOs and devices.");
  }
};

struct ExportArchive : PathArgument {
  static constexpr About about{.name = "export_archive",
                               .summary = "Send a folder's contents, or one file, as a tar stream.",
                               .effect = Effect::none,
                               .audience = Audience::operators,
                               .takes_user = true,
                               .gives_bytes = true};
  using Result = ArchiveCounts;
};

struct ImportArchive : PathArgument {
  static constexpr About about{
      .name = "import_archive",
      .summary =
          "Unpack a tar stream, plain or gzipped, into a folder. No entry can reach outside it.",
      .audience = Audience::operators,
      .takes_user = true,
      .takes_bytes = true};

  std::optional<std::int64_t> mirror_since;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional(
        "mirrorSince", mirror_since,
        "When the archive's tree was copied from this folder, in microseconds since 1970. "
        "What it lacks is then deleted, and what has changed here since is kept.");
  }

  struct Result : ArchiveCounts {
    std::optional<std::int64_t> conflicts;

    void fields(auto& field) {
      ArchiveCounts::fields(field);
      field.optional("conflicts", conflicts,
                     "With mirrorSince, paths changed on both sides. Both versions are kept.");
    }
  };
};

}  // namespace envhost
