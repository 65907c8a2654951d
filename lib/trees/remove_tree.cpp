// The removal holds only the current folder open, so it works at any depth. It goes back up through
// "..", and checks that it has arrived in the folder that it came from.
#include "lib/trees/directory.hpp"
#include "lib/trees/trees.hpp"

namespace envhost {
namespace {

namespace fs = std::filesystem;

// A command that is still ending may fill a folder again.
constexpr unsigned most_sweeps = 8;

class Remover {
 public:
  explicit Remover(const TreeEntry& top)
      : top_{top.shown}, here_{::fcntl(top.parent, F_DUPFD_CLOEXEC, 0)} {
    struct stat status{};
    check(here_ && ::fstat(here_.get(), &status) == 0, top.name);
    levels_.push_back({identity_of(status), {{top.name, DT_UNKNOWN}}});
  }

  void run() {
    while (levels_.size() > 1 || !levels_.back().left.empty()) {
      Level& level = levels_.back();
      if (level.left.empty()) {
        go_up();
      } else if (try_removing(level.left.back())) {
        level.left.pop_back();
        level.sweeps = 0;
      } else {
        check(++level.sweeps <= most_sweeps, level.left.back().name);
        go_down(level.left.back().name);
      }
    }
  }

 private:
  struct Level {
    FileIdentity identity;
    std::vector<DirectoryEntry> left;  // the last entry is being removed
    unsigned sweeps = 0;               // how often the last entry has been entered
  };

  [[nodiscard]] std::string attempt(const std::string& name) const {
    fs::path path = top_;
    for (std::size_t depth = 1; depth < levels_.size(); ++depth) {
      path /= depth + 1 < levels_.size() ? levels_[depth].left.back().name : name;
    }
    return "cannot delete " + in_quotes(path.native());
  }

  void check(bool succeeded, const std::string& name) const {
    if (!succeeded) {
      const int number = errno;
      throw system_failure(attempt(name), number);
    }
  }

  [[nodiscard]] Error mounted(const std::string& name) const {
    return {Code::busy, attempt(name) + ": something is mounted there; unmount it first"};
  }

  // Returns false for a folder that is not empty. A mount point fails here, before it is entered.
  [[nodiscard]] bool try_removing(const DirectoryEntry& entry) const {
    const auto remove_as = [&](bool is_folder) {
      return is_folder ? ::unlinkat(here_.get(), entry.name.c_str(), AT_REMOVEDIR) == 0
                       : unlink_for_good(here_.get(), entry.name);
    };
    if (remove_as(entry.type == DT_DIR) ||
        ((errno == EISDIR || errno == ENOTDIR) && remove_as(entry.type != DT_DIR)) ||
        errno == ENOENT) {
      return true;
    }
    if (errno == EBUSY) {
      throw mounted(entry.name);
    }
    check(errno == ENOTEMPTY || errno == EEXIST, entry.name);
    return false;
  }

  void go_down(const std::string& name) {
    Fd folder{::openat(here_.get(), name.c_str(), folder_flags)};
    if (!folder && errno == EACCES &&
        ::fchmodat(here_.get(), name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0) {
      folder = Fd{::openat(here_.get(), name.c_str(), folder_flags)};
    }
    if (!folder && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
      return;  // the folder was replaced; run() tries the entry again
    }
    struct stat status{};
    check(folder && ::fstat(folder.get(), &status) == 0, name);
    if (is_mount_point(folder.get())) {
      throw mounted(name);
    }
    // Read-only folders, as in Go's module cache, are still their owner's to delete.
    if ((status.st_mode & S_IRWXU) != S_IRWXU) {
      ::fchmod(folder.get(), S_IRWXU);
    }
    levels_.push_back({identity_of(status), read_directory(folder.get())});
    here_ = std::move(folder);
  }

  void go_up() {
    levels_.pop_back();
    const std::string& name = levels_.back().left.back().name;
    here_ = Fd{::openat(here_.get(), "..", O_PATH | O_DIRECTORY | O_CLOEXEC)};
    struct stat status{};
    check(here_ && ::fstat(here_.get(), &status) == 0, name);
    if (identity_of(status) != levels_.back().identity) {
      throw Error{Code::busy, attempt(name) + ": it was moved meanwhile; try again"};
    }
  }

  fs::path top_;
  Fd here_;
  std::vector<Level> levels_;
};

}  // namespace

void remove_tree(const TreeEntry& entry) { Remover{entry}.run(); }

void remove_tree(const fs::path& folder) {
  const fs::path path = folder.has_filename() ? folder : folder.parent_path();
  if (!path.has_filename() || path.filename() == "." || path.filename() == "..") {
    throw Error{Code::invalid_argument,
                "cannot delete " + in_quotes(folder.native()) + ": give the folder's own name"};
  }
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  const Fd opened{::open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (opened) {
    remove_tree({opened.get(), path.filename(), path});
  } else if (const int number = errno; number != ENOENT) {
    throw system_failure("cannot delete " + in_quotes(folder.native()), number);
  }
}

}  // namespace envhost
