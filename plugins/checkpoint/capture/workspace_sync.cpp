#include "capture/workspace_sync.hpp"

#include <sys/stat.h>

#include <filesystem>

namespace envhost::checkpoint {
namespace {

// Syncing a whole file system is quicker for many paths, but waits for others' writes too.
constexpr std::size_t most_synced_alone = 64;

// It stops once there are too many. The path "" is the workspace's top.
void add_made_paths(Transaction& store, const std::string& path, const Entry& entry,
                    std::set<std::string>& paths) {
  if (paths.size() <= most_synced_alone && (entry.is_file() || entry.is_folder())) {
    paths.insert(path);
    for (const auto& [name, inner] : read_listing(store, entry)) {
      add_made_paths(store, child_path(path, name), inner, paths);
    }
  }
}

std::set<std::string> paths_to_sync(Transaction& store, const ObjectId& from, const ObjectId& to) {
  std::set<std::string> paths;
  for (const Difference& difference : diff_trees(store, from, to)) {
    if (!is_in_machine(difference.path) && paths.size() <= most_synced_alone) {
      paths.insert(parent_path(difference.path));
      if (difference.is_of_mode()) {
        paths.insert(difference.path == top_path ? "" : difference.path);
      } else {
        add_made_paths(store, difference.path, difference.to, paths);
      }
    }
  }
  return paths;
}

// Commands can put anything there, so this follows no link and opens only a file or a folder.
Fd open_to_sync(int top, const std::string& path) {
  Fd place{::openat(top, ".", O_PATH | O_CLOEXEC)};
  for (const std::filesystem::path& name : std::filesystem::path{path}) {
    place = Fd{name == ".." ? -1
                            : ::openat(place.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  }
  struct stat status{};
  const bool has_data =
      ::fstat(place.get(), &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
  return Fd{has_data ? ::open(path_of_fd(place.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                     : -1};
}

void check_synced(int outcome) {
  // Some file systems cannot sync at all.
  if (outcome != 0 && errno != EINVAL && errno != ENOSYS && errno != ENOTSUP) {
    throw system_failure("cannot sync the restored files to the disk");
  }
}

}  // namespace

void sync_workspace(Transaction& store, const std::string& workspace, const ObjectId& from,
                    const ObjectId& to) {
  const Fd top{::open(workspace.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!top) {
    return;  // the host cannot reach these files
  }
  std::set<std::string> paths;
  bool needs_all = !survives([&] { paths = paths_to_sync(store, from, to); }) ||
                   paths.size() > most_synced_alone;
  // With all of them begun first, the disk works on them at once.
  for (auto path = paths.begin(); path != paths.end() && !needs_all; ++path) {
    const Fd file = open_to_sync(top.get(), *path);
    needs_all = !file;
    ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  for (auto path = paths.begin(); path != paths.end() && !needs_all; ++path) {
    const Fd file = open_to_sync(top.get(), *path);
    needs_all = !file;
    check_synced(file ? ::fsync(file.get()) : 0);
  }
  check_synced(needs_all ? ::syncfs(top.get()) : 0);
}

}  // namespace envhost::checkpoint
