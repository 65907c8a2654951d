// Tells whether a file is as this host left it, with no descriptor held meanwhile.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>

namespace envhost::checkpoint {

// The inode alone would not do: a new file often gets the number of one just deleted.
struct FileVersion {
  dev_t device = 0;
  ino_t inode = 0;
  std::int64_t size = 0;
  std::int64_t change_seconds = 0;
  std::int64_t change_nanoseconds = 0;

  bool operator==(const FileVersion&) const = default;

  static std::optional<FileVersion> of(int fd) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) {
      return {};
    }
    return FileVersion{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                       status.st_ctim.tv_nsec};
  }
};

}  // namespace envhost::checkpoint
