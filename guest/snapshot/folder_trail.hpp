// Keeps the folders down to the latest path open, for batches that go through a tree in order.
// It follows no link.
#pragma once

#include <sys/stat.h>

#include <envhost/tree_record.hpp>

#include "guest/files/tree_walker.hpp"

namespace envhost::guest {

inline std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

class FolderTrail {
 public:
  explicit FolderTrail(Fd top) { levels_.push_back({"", std::move(top)}); }
  FolderTrail(const FolderTrail&) = delete;
  FolderTrail& operator=(const FolderTrail&) = delete;
  ~FolderTrail() { leave_to(0); }

  // The folder that holds the path. -1 if it cannot be reached; errno says why.
  int parent_of(std::string_view path) {
    std::size_t depth = 1;
    bool reached = true;
    for_each_name(path, [&](std::string_view name, bool is_last) {
      if (reached && (is_last || depth == levels_.size() || levels_[depth].name != name)) {
        leave_to(depth);
        reached = is_last || enter(std::string{name});
      }
      ++depth;
    });
    return reached ? levels_.back().fd.get() : -1;
  }

  // Goes into a folder of the latest parent.
  bool enter(const std::string& name) {
    Fd fd = open_directory(levels_.back().fd.get(), name);
    if (!fd) {
      return false;
    }
    levels_.push_back({name, std::move(fd)});
    return true;
  }

  // The latest folder gets this mode when the trail leaves it, as it may forbid writing.
  void set_mode_on_leaving(mode_t mode) { levels_.back().mode = mode; }

  // Lets the latest folder's owner change it until the trail leaves it.
  void make_writable() {
    Level& level = levels_.back();
    struct stat status{};
    if (::fstat(level.fd.get(), &status) == 0 && (status.st_mode & S_IWUSR) == 0 &&
        ::fchmod(level.fd.get(), status.st_mode | S_IWUSR) == 0) {
      level.mode = level.mode.value_or(status.st_mode & ALLPERMS);
    }
  }

 private:
  struct Level {
    std::string name;
    Fd fd;
    std::optional<mode_t> mode{};
  };

  void leave_to(std::size_t depth) {
    for (; levels_.size() > depth; levels_.pop_back()) {
      if (const std::optional<mode_t>& mode = levels_.back().mode) {
        ::fchmod(levels_.back().fd.get(), *mode);
      }
    }
  }

  std::vector<Level> levels_;
};

}  // namespace envhost::guest
