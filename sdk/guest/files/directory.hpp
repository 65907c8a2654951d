// Folders, reached by descriptor so that no link is ever followed by accident.
#pragma once

#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <memory>
#include <vector>

namespace envhost::guest {

// Deeper folders are an error: each level of a walk holds a descriptor.
inline constexpr std::size_t max_folder_depth = 512;

struct DirectoryEntry {
  std::string name;
  unsigned char type;  // DT_REG and so on
};

// Without . and .., in no order. Reads from the descriptor's offset on.
std::vector<DirectoryEntry> read_directory(int folder);

// Not open if it cannot be read; errno says why.
Fd open_directory(int parent, const std::string& name);

// Of a link itself. Empty if that fails; errno says why.
std::optional<struct stat> stat_at(int parent, const std::string& name);
std::optional<std::string> read_link(int parent, const std::string& name);

// Deletes a file, link or whole folder. `shown` names it in errors.
void remove_tree(int parent, const std::string& name, const std::string& shown);

inline std::string join_path(std::string_view folder, std::string_view name) {
  std::string path{folder};
  if (!path.empty() && path.back() != '/') {
    path += '/';
  }
  return path.append(name);
}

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
  // Its entries come next. Null if it cannot be read; errno says why.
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
