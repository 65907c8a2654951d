// What a search needs to know of a git repository (gitrepository-layout, gitformat-index).
#pragma once

#include <envhost/fd.hpp>
#include <memory>
#include <string>
#include <vector>

namespace envhost::guest {

// Opens the folder with the info/exclude of the repository whose work tree starts at `top`.
Fd open_common_git_folder(int top);

// The files in a repository's index, which git never ignores. The index is read at the first
// question, since a tree with nothing ignored raises none.
class TrackedFiles {
 public:
  // Questions give paths from the top of a walk. Each loses its first `skipped` bytes and gets
  // `lead` before it, and then starts at `top`.
  TrackedFiles(Fd top, std::size_t skipped, std::string lead)
      : top_{std::move(top)}, skipped_{skipped}, lead_{std::move(lead)} {}

  // For the repository of which the workspace is a subfolder. Null if none can be seen.
  static std::shared_ptr<TrackedFiles> above(const std::string& workspace);

  // Whether the file is tracked, or the folder is a submodule or has a tracked file in it.
  bool holds(std::string_view path, bool is_folder);

 private:
  Fd top_;  // until the index is read
  std::size_t skipped_;
  std::string lead_;
  std::vector<std::string> paths_;  // sorted
};

}  // namespace envhost::guest
