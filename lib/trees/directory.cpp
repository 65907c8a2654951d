#include "lib/trees/directory.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <climits>

namespace envhost {

std::vector<DirectoryEntry> read_directory(int folder) {
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  for (ssize_t size = 0; (size = ::getdents64(folder, buffer.data(), buffer.size())) != 0;) {
    if (size < 0 && (errno == ENOENT || errno == ESRCH)) {
      break;  // it was deleted meanwhile
    }
    if (size < 0) {
      throw system_failure("cannot list a folder");
    }
    for (ssize_t at = 0; at < size;) {
      const auto* raw = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += raw->d_reclen;
      DirectoryEntry entry{raw->d_name, raw->d_type, raw->d_ino};
      if (entry.type == DT_UNKNOWN) {
        const std::optional<struct stat> status = stat_at(folder, entry.name);
        entry.type = status ? IFTODT(status->st_mode) : unsigned{DT_UNKNOWN};
      }
      if (entry.name != "." && entry.name != "..") {
        entries.push_back(std::move(entry));
      }
    }
  }
  return entries;
}

Fd open_directory(int parent, const std::string& name) {
  return Fd{::openat(parent, name.c_str(), folder_flags)};
}

std::optional<struct stat> stat_at(int parent, const std::string& name) {
  struct stat status{};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return {};
  }
  return status;
}

std::optional<std::string> read_link(int parent, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(parent, name.c_str(), target.data(), target.size());
  if (size < 0) {
    return {};
  }
  return std::string{target.data(), static_cast<std::size_t>(size)};
}

// After a renaming onto a file of the image, fuse-overlayfs forgets that file, so the next deletion
// uncovers it. It is then told from a new file by its age.
bool unlink_for_good(int parent, const std::string& name) {
  struct statfs system{};
  const bool is_fuse = ::fstatfs(parent, &system) == 0 && system.f_type == FUSE_SUPER_MAGIC;
  const std::optional<struct stat> deleted = is_fuse ? stat_at(parent, name) : std::nullopt;
  if (::unlinkat(parent, name.c_str(), 0) != 0) {
    return false;
  }
  const std::optional<struct stat> beneath = deleted ? stat_at(parent, name) : std::nullopt;
  const auto changed_at = [](const struct stat& status) {
    return std::pair{status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  };
  return !beneath || changed_at(*beneath) >= changed_at(*deleted) ||
         ::unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT;
}

bool is_mount_point(int fd) {
  struct statx status{};
  return ::statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace envhost
