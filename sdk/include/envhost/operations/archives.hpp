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
                               .gives_bytes = true,
                               .touches_files = true};
  using Result = ArchiveCounts;
};

struct ImportArchive : PathArgument {
  static constexpr About about{
      .name = "import_archive",
      .summary =
          "Unpack a tar stream, plain or gzipped, into a folder. No entry can reach outside it.",
      .audience = Audience::operators,
      .takes_user = true,
      .takes_bytes = true,
      .touches_files = true};
  using Result = ArchiveCounts;
};

}  // namespace envhost
