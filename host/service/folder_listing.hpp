#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <string>
#include <vector>

namespace envhost::host::service {

inline constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

struct FolderEntry {
  std::string name;
  unsigned char type = DT_UNKNOWN;  // as of the listing
};

// Tells a file from all others that exist at the same time.
using FileIdentity = std::pair<dev_t, ino_t>;

inline FileIdentity identity_of(const struct stat& facts) { return {facts.st_dev, facts.st_ino}; }

// Of a folder that was just opened. Empty, with errno set, if it cannot be read.
inline std::optional<std::vector<FolderEntry>> list_folder(int folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  for (;;) {
    const ssize_t size = ::getdents64(folder, buffer.data(), buffer.size());
    if (size <= 0) {
      return size == 0 || errno == ENOENT ? std::optional{std::move(entries)} : std::nullopt;
    }
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += entry->d_reclen;
      if (const std::string_view name = entry->d_name; name != "." && name != "..") {
        entries.push_back({std::string{name}, entry->d_type});
      }
    }
  }
}

}  // namespace envhost::host::service
