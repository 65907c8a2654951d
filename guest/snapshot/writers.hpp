// Finds the processes that have a file open or mapped for writing.
//
// The kernel refuses a read lease on such a file, which answers the question at once and sees
// through namespaces. Only naming the process takes a search of /proc.
#pragma once

#include <sys/stat.h>

#include <optional>

namespace envhost::guest {

// Empty if the kernel will not tell, as for another user's file.
std::optional<bool> is_open_for_writing(int file);

// Stores through a mapping can leave a file's times as they were.
bool is_mapped_for_writing(const struct stat& status);

}  // namespace envhost::guest
