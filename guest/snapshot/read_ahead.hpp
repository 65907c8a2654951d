// Read one by one, files that are not cached keep the disk idle between them. This asks for the
// next ones together, but only while reads do reach the disk: for cached files it would be wasted.
#pragma once

#include <sys/resource.h>

#include <envhost/limits.hpp>

#include "guest/snapshot/folder_trail.hpp"

namespace envhost::guest {

class ReadAhead {
 public:
  static constexpr std::size_t files_at_once = 64;

  // On the thread that then reads them.
  void ask_for(std::span<const TreeRecord> records, FolderTrail& trail) {
    if (const long blocks = blocks_read(); std::exchange(blocks_, blocks) == blocks) {
      return;
    }
    for (const TreeRecord& record : records) {
      const Fd file{::openat(trail.parent_of(record.path), last_name(record.path).c_str(),
                             O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
      ::posix_fadvise(file.get(), 0, bytes_of_each, POSIX_FADV_WILLNEED);
    }
  }

 private:
  // The kernel reads ahead within a longer file.
  static constexpr off_t bytes_of_each = 256 * limits::kib;

  static long blocks_read() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
  }

  long blocks_ = blocks_read();
};

}  // namespace envhost::guest
