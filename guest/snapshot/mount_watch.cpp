#include "guest/snapshot/mount_watch.hpp"

#include <mntent.h>

#include <envhost/limits.hpp>
#include <memory>

#include "guest/files/tree_walker.hpp"

namespace envhost::guest {

bool MountWatch::refresh(const std::string& workspace) {
  constexpr const char* table_path = "/proc/self/mounts";
  // The open table signals POLLPRI once after each change (proc_pid_mounts(5)).
  if (pollfd change{table_.get(), POLLPRI, 0}; table_ && ::poll(&change, 1, 0) == 0) {
    return false;
  }
  table_.reset(::open(table_path, O_RDONLY | O_CLOEXEC));
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent(table_path, "re"), ::endmntent};
  if (!table) {
    table_.reset();
    return false;
  }
  const std::string inside = join_path(workspace, "");
  std::vector<std::string> paths;
  std::string line(64 * limits::kib, '\0');  // an overlay's options name every layer
  for (mntent mount{};
       ::getmntent_r(table.get(), &mount, line.data(), static_cast<int>(line.size())) != nullptr;) {
    if (const std::string_view path = mount.mnt_dir;
        path.starts_with(inside) && path.size() > inside.size()) {
      paths.emplace_back(path.substr(inside.size()));
    }
  }
  paths_.swap(paths);
  return paths_ != paths;
}

}  // namespace envhost::guest
