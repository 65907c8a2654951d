// Telling from its stat data that a file has not changed.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <optional>

namespace envhost::guest {

// Not a network or FUSE file system, where changes can come from elsewhere and by another clock.
bool is_local(int fd);
// For a container whose root is fuse-overlayfs, which changes through that one mount alone.
void take_root_for_local();
bool is_on_fuse_root(int fd);

// Never 0. It may be trusted only if it once came from a Stamper.
std::uint64_t stamp_of(const struct stat& status);

// Make it before the stat calls that it is to judge.
class Stamper {
 public:
  explicit Stamper(bool local);

  // 0 if the file changed so lately that another change could leave its times as they are.
  [[nodiscard]] std::uint64_t stamp(const struct stat& status) const;
  // Whether one tick of the clock would make the file old enough for a stamp.
  [[nodiscard]] bool is_nearly_old(const struct stat& status) const;

 private:
  [[nodiscard]] bool is_exact(const struct stat& status) const;

  timespec now_{};
  bool local_;
};

void wait_for_clock_tick();

// Dates a file that was just written so that no later write can leave its time as it is, and
// returns that time. A file system whose times are too coarse keeps another.
std::optional<timespec> date_before_now(int file, bool long_ago);

}  // namespace envhost::guest
