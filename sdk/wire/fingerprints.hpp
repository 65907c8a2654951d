// Numbers that tell files and folders apart by their metadata, which host and guest must agree on.
#pragma once

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cstdint>
#include <envhost/fd.hpp>
#include <optional>
#include <string>

namespace envhost::wire {

// Never 0. A rename, a change of mode or a new hard link leaves it as it is.
inline std::uint64_t fingerprint_of(const struct stat& status) {
  std::uint64_t hash = status.st_ino;
  for (const std::int64_t part : {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}) {
    hash = (hash ^ (hash >> 29U) ^ static_cast<std::uint64_t>(part)) * 0x9E3779B97F4A7C15;
  }
  return (hash ^ (hash >> 32U)) | 1U;
}

// Follows a folder through renames. The inode alone would not do, since a new folder often gets the
// number of one just deleted. Empty where the file system tells neither when an inode was born nor
// its generation.
inline std::optional<std::string> folder_identity(const std::string& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status) != 0) {
    return {};
  }
  if ((status.stx_mask & STATX_BTIME) != 0) {
    return std::to_string(status.stx_ino) + '@' + std::to_string(status.stx_btime.tv_sec) + '.' +
           std::to_string(status.stx_btime.tv_nsec);
  }
  const Fd folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  std::uint64_t generation = 0;
  if (!folder || ::ioctl(folder.get(), FS_IOC_GETVERSION, &generation) != 0) {
    return {};
  }
  return std::to_string(status.stx_ino) + '#' + std::to_string(generation);
}

// Whether two identities are surely of different folders. Beside a generation the inode does not
// count, since fuse-overlayfs may give a folder another one at each mount.
inline bool are_other_folders(const std::optional<std::string>& one,
                              const std::optional<std::string>& other) {
  const auto lasting = [](const std::string& id) { return id.substr(id.find('#') + 1); };
  return one && other && lasting(*one) != lasting(*other);
}

}  // namespace envhost::wire
