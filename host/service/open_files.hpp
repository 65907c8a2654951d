// How many descriptors this process holds, and may hold.
#pragma once

#include <sys/resource.h>

#include <filesystem>

namespace envhost::host::service {

struct OpenFiles {
  std::int64_t count = 0;
  std::int64_t limit = 0;
};

inline OpenFiles open_files() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const auto limit = static_cast<std::int64_t>(files.rlim_cur);
  std::error_code problem;
  const auto count = std::distance(std::filesystem::directory_iterator{"/proc/self/fd", problem},
                                   std::filesystem::directory_iterator{});
  return {problem == std::errc::too_many_files_open ? limit : count, limit};
}

}  // namespace envhost::host::service
