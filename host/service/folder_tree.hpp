// Whole folders on the host. Commands may be changing them meanwhile, so no link is ever followed.
#pragma once

#include <filesystem>

namespace envhost::host::service {

struct TreeCopy {
  std::filesystem::path from;
  std::filesystem::path to;          // made here
  std::filesystem::path left_out{};  // a folder that may lie in `from`
  int cancel_fd = -1;
};

// Like `cp -a`, with reflinks where the file system has them. Sockets and devices are left out.
// Throws Error, naming the path.
void copy_tree(const TreeCopy& copy);

// Also where its folders are read-only. A missing one is fine. Throws Error, naming the path.
void remove_tree(const std::filesystem::path& folder);

}  // namespace envhost::host::service
