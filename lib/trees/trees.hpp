// Copies and removes whole trees, for the server's forks and the guest's file operations alike.
// Commands may be changing a tree meanwhile, so no link in it is ever followed. Each function
// throws an Error that names the path.
#pragma once

#include <filesystem>

namespace envhost {

struct TreeCopy {
  std::filesystem::path from;
  std::filesystem::path to;          // must not exist yet
  std::filesystem::path left_out{};  // a folder that may lie in `from`
  int cancel_fd = -1;
};

// Copies a folder as `cp -a` does: holes, hard links and attributes are kept, and reflinks are used
// where the file system has them. Sockets and devices are left out. So are access lists, whose ids
// a confined command could not copy, so keep the copy in a private folder.
void copy_tree(const TreeCopy& copy);

// Waits until all that was written to the folder's file system has reached the disk. Without that,
// a power cut can leave the files of a copy empty.
void sync_tree(const std::filesystem::path& folder);

// A file, link or folder, by its name in an open folder.
struct TreeEntry {
  int parent;
  std::string name;
  std::string shown;  // names it in errors
};

// Copies an entry into an empty folder, under the same name and with its access lists. The caller
// means to delete the original, so a socket, a device or a mount in it is an error.
void copy_for_move(const TreeEntry& entry, int into, int cancel_fd);

// Both also remove read-only folders, and stop at a mount. A missing entry is no error.
void remove_tree(const TreeEntry& entry);
void remove_tree(const std::filesystem::path& folder);

}  // namespace envhost
