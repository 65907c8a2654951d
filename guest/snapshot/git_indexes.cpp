#include "guest/snapshot/git_indexes.hpp"

#include "lib/trees/directory.hpp"

namespace envhost::guest {

bool GitIndexes::track(const std::string& path) {
  const std::lock_guard lock{mutex_};
  const std::shared_ptr<TrackedFiles> index = index_for(path.substr(0, path.rfind('/')));
  return index && index->holds(path, /*is_folder=*/true);
}

std::shared_ptr<TrackedFiles> GitIndexes::index_for(const std::string& folder) {
  const auto [known, is_new] = by_folder_.try_emplace(folder);
  if (is_new && stat_at(AT_FDCWD, folder + "/.git")) {
    known->second = std::make_shared<TrackedFiles>(open_directory(AT_FDCWD, folder + '/'),
                                                   folder.size() + 1, "");
  } else if (const std::size_t slash = folder.rfind('/'); is_new && slash != std::string::npos) {
    known->second = index_for(folder.substr(0, slash));
  }
  return known->second;
}

}  // namespace envhost::guest
