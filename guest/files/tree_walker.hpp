// Walks a tree of folders by descriptor, so that no link is ever followed by accident.
#pragma once

#include <memory>

#include "lib/trees/directory.hpp"
#include "lib/trees/trees.hpp"

namespace envhost::guest {

inline std::string join_path(std::string_view folder, std::string_view name) {
  std::string path{folder};
  if (!path.empty() && path.back() != '/') {
    path += '/';
  }
  return path.append(name);
}

// Throws too_large beyond max_folder_depth.
void check_folder_depth(std::size_t depth, const std::string& path);

// Goes through a tree in name order, entering only the folders that it is told to.
class TreeWalker {
 public:
  struct Entry : DirectoryEntry {
    std::shared_ptr<const Fd> parent;
    std::string path;   // from the top of the walk
    std::size_t depth;  // 0 directly in the top
  };

  explicit TreeWalker(Fd top) { push(std::move(top), {}); }

  std::optional<Entry> next();
  // Makes the folder's entries come next. Returns null, with errno set, if the folder cannot be
  // read.
  const Fd* enter(const Entry& folder);

 private:
  struct Level {
    std::shared_ptr<const Fd> folder;
    std::string path;
    std::vector<DirectoryEntry> rest;  // last first
  };

  void push(Fd folder, std::string path);

  std::vector<Level> levels_;
};

}  // namespace envhost::guest
