#include "guest/snapshot/hidden_names.hpp"

#include <envhost/tree_record.hpp>

#include "lib/trees/directory.hpp"

namespace envhost::guest {
namespace {

bool uncover_names_in(const Fd& folder, const std::set<ino_t>& inodes, std::size_t depth) {
  struct stat status{};
  if (!folder || depth > max_snapshot_depth || ::fstat(folder.get(), &status) != 0) {
    return false;
  }
  bool found = false;
  for (const DirectoryEntry& entry : read_directory(folder.get())) {
    if (entry.type == DT_DIR) {
      found =
          uncover_names_in(open_directory(folder.get(), entry.name), inodes, depth + 1) || found;
    } else if (inodes.contains(entry.inode)) {
      found = ::fchmod(folder.get(), status.st_mode & ALLPERMS) == 0 || found;
    }
  }
  return found;
}

}  // namespace

bool uncover_names(const std::string& folder, const std::set<ino_t>& inodes) {
  return uncover_names_in(open_directory(AT_FDCWD, folder), inodes, 0);
}

}  // namespace envhost::guest
