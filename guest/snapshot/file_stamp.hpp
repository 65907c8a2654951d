// Telling from its stat data that a file has not changed, and reading one that has.
#pragma once

#include <sys/stat.h>

#include <envhost/tree_record.hpp>

namespace envhost::guest {

// Not a network or FUSE file system, where changes can come from elsewhere and by another clock.
bool is_local(int fd);

// Make it before the stat calls that it is to judge.
class Stamper {
 public:
  explicit Stamper(bool local);

  // 0 if the file changed so lately that another change could leave its times as they are.
  [[nodiscard]] std::uint64_t stamp(const struct stat& status) const;

 private:
  timespec now_{};
  bool local_;
};

// Fills in the state, stamp and content of the file or link of that name, as it is now.
void read_into(TreeRecord& record, int parent, const std::string& name, std::int64_t max_size,
               bool local);

}  // namespace envhost::guest
