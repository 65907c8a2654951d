// find_older_paths. It goes by the time of the inode's last change, which no program can set back.
#include "guest/operations.hpp"
#include "guest/snapshot/folder_trail.hpp"

namespace envhost::guest {

wire::FindOlderPaths::Result answer(const wire::FindOlderPaths& request, Scope& scope) {
  wire::FindOlderPaths::Result result;
  FolderTrail trail{scope.workspace()};
  std::int64_t number = 0;
  TreeRecordReader{[&](const TreeRecord& record) {
    const int parent = trail.parent_of(record.path);
    std::optional<struct stat> status = stat_at(parent, last_name(record.path));
    status = status ? status : stat_at(parent, ".");
    // Some file systems round times down by up to two seconds.
    if (status &&
        (status->st_ctim.tv_sec * 1000) +
                (status->st_ctim.tv_nsec != 0 ? status->st_ctim.tv_nsec / 1'000'000 : 2000) <
            request.time_ms) {
      result.paths.push_back(number);
    }
    ++number;
  }}.read_all(scope.source());
  return result;
}

}  // namespace envhost::guest
