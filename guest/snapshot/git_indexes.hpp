// Tells one scan which paths git tracks, in whichever repository each lies.
#pragma once

#include <map>
#include <mutex>

#include "guest/search/repository.hpp"

namespace envhost::guest {

// Each index is read at most once, at the first question about it. Safe from many threads.
class GitIndexes {
 public:
  // Whether the absolute path is a tracked file, or a folder with one beneath it.
  bool track(const std::string& path);

 private:
  // Null outside any repository. The root folder is the empty path.
  std::shared_ptr<TrackedFiles> index_for(const std::string& folder);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<TrackedFiles>> by_folder_;
};

}  // namespace envhost::guest
