// The mounts inside the workspace. inotify tells neither of a new mount, nor of a write to a file
// that is mounted from another folder.
#pragma once

#include <envhost/fd.hpp>
#include <string>
#include <vector>

namespace envhost::guest {

class MountWatch {
 public:
  // True if the mounts are not those of the last call.
  bool refresh(const std::string& workspace);
  // The paths start at the workspace.
  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }

 private:
  Fd table_;
  std::vector<std::string> paths_;
};

}  // namespace envhost::guest
