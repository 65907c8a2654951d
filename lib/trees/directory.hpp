// Folders, reached by descriptor so that no link is ever followed by accident.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <string>
#include <vector>

namespace envhost {

inline constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
// A copy or a walk of deeper folders is an error.
inline constexpr std::size_t max_folder_depth = 512;

struct DirectoryEntry {
  std::string name;
  unsigned char type = DT_UNKNOWN;  // DT_REG and so on, as of the listing
  ino_t inode = 0;                  // of what lies beneath any mount
};

// Tells a file from all others that exist at the same time.
using FileIdentity = std::pair<dev_t, ino_t>;

inline FileIdentity identity_of(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

// Lists all entries but . and .., in no order, from the descriptor's offset on.
std::vector<DirectoryEntry> read_directory(int folder);

// These three follow no link. If they fail, the result is empty and errno says why.
Fd open_directory(int parent, const std::string& name);
std::optional<struct stat> stat_at(int parent, const std::string& name);
std::optional<std::string> read_link(int parent, const std::string& name);

// Deletes anything but a folder. Returns false if that fails, and errno says why.
bool unlink_for_good(int parent, const std::string& name);

// Whether something is mounted on the open file or folder.
bool is_mount_point(int fd);

}  // namespace envhost
