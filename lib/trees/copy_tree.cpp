// Copies a tree in parallel, while commands may be changing it.
//
// Each job copies one folder, or a share of a large one. A job opens its folder afresh from the
// top, so the number of open descriptors does not grow with the depth. The new folders stay private
// and writable until everything is in them, and get their modes and times last.
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <atomic>
#include <envhost/fd.hpp>
#include <map>
#include <ranges>
#include <string>

#include "lib/trees/directory.hpp"
#include "lib/trees/trees.hpp"
#include "paths/access_lists.hpp"
#include "threads/fan_out.hpp"

namespace envhost {
namespace {

// Copies one open file to another, with as few system calls as the file system allows. It is
// thread-safe. It throws bare system errors, and the caller adds the path.
class FileCopier {
 public:
  explicit FileCopier(int cancel_fd) : cancel_fd_{cancel_fd} {}

  static void check(bool succeeded) {
    if (!succeeded) {
      throw std::system_error{errno, std::generic_category()};
    }
  }

  void throw_if_cancelled() const {
    if (is_readable(cancel_fd_)) {
      throw Error{Code::cancelled, "the copy was cancelled"};
    }
  }

  void copy_contents(int from, int to, const struct stat& status) {
    if (status.st_size == 0 || clone(from, to)) {
      return;
    }
    if (status.st_blocks * S_BLKSIZE >= status.st_size) {
      copy_range(from, to, 0, status.st_size);
      return;
    }
    for (off_t end = 0; end < status.st_size;) {
      const off_t start = ::lseek(from, end, SEEK_DATA);
      end = start < 0 ? start : ::lseek(from, start, SEEK_HOLE);
      if (end < 0) {
        check(errno == ENXIO);  // only a hole is left
        break;
      }
      copy_range(from, to, start, std::min(end, status.st_size));
    }
    check(::ftruncate(to, status.st_size) == 0);
  }

 private:
  static constexpr off_t bytes_between_checks = off_t{16} << 20;  // for cancellation
  static constexpr off_t buffer_size = 65536;

  static bool is_unsupported(int number) {
    return number == EOPNOTSUPP || number == ENOSYS || number == ENOTTY || number == EXDEV ||
           number == EINVAL || number == EPERM;
  }

  bool clone(int from, int to) {
    if (!can_clone_) {
      return false;
    }
    if (::ioctl(to, FICLONE, from) == 0) {
      return true;
    }
    if (is_unsupported(errno)) {
      can_clone_ = false;
    }
    return false;
  }

  void copy_range(int from, int to, off_t at, off_t end) {
    for (off_t unchecked = 0; at < end;) {
      const ssize_t count = copy_some(from, to, at, std::min(end - at, bytes_between_checks));
      if (count == 0) {
        return;  // the source has shrunk
      }
      check(count > 0 || errno == EINTR);
      at += std::max<ssize_t>(count, 0);
      unchecked += count;
      if (unchecked >= bytes_between_checks) {
        throw_if_cancelled();
        unchecked = 0;
      }
    }
  }

  ssize_t copy_some(int from, int to, off_t at, off_t most) {
    // For a small file, the pipe that the kernel would set up costs more than a buffer does.
    if (can_copy_ranges_ && most > buffer_size) {
      off64_t read_at = at;
      off64_t write_at = at;
      const ssize_t count = ::copy_file_range(from, &read_at, to, &write_at, most, 0);
      if (count >= 0 || !is_unsupported(errno)) {
        return count;
      }
      can_copy_ranges_ = false;
    }
    std::array<char, buffer_size> buffer;
    const ssize_t count = ::pread(from, buffer.data(), std::min(most, buffer_size), at);
    return count <= 0 ? count : ::pwrite(to, buffer.data(), count, at);
  }

  int cancel_fd_;
  std::atomic<bool> can_clone_{true};
  std::atomic<bool> can_copy_ranges_{true};
};

// The user's come first, since an access list can take away the right to set them.
using Attributes = std::map<std::string, std::string, std::greater<>>;

// The others are the notes of an overlay or of a security module.
Attributes attributes_to_copy(int fd, bool with_lists) {
  Attributes attributes;
  if (::flistxattr(fd, nullptr, 0) <= 0) {
    return attributes;
  }
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  names.resize(std::max<ssize_t>(::flistxattr(fd, names.data(), names.size()), 0));
  for (std::size_t at = 0; at < names.size();) {
    const std::string name = names.c_str() + at;
    at += name.size() + 1;
    const bool is_copied = name.starts_with("user.") || name == "security.capability" ||
                           (with_lists && is_access_list(name));
    if (const ssize_t size =
            is_copied ? ::fgetxattr(fd, name.c_str(), value.data(), value.size()) : -1;
        size >= 0) {
      attributes[name] = value.substr(0, size);
    }
  }
  return attributes;
}

namespace fs = std::filesystem;

constexpr std::size_t entries_per_job = 256;
constexpr auto check = FileCopier::check;

// Follows no link. Returns a closed Fd, with errno set, on failure.
Fd open_beneath(const Fd& top, const fs::path& path) {
  const open_how how{.flags = folder_flags, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  Fd folder{static_cast<int>(::syscall(SYS_openat2, top.get(), path.c_str(), &how, sizeof how))};
  if (!folder) {  // an old kernel, a seccomp filter or a very long path
    for (const fs::path& name : path) {
      folder = Fd{::openat(folder ? folder.get() : top.get(), name.c_str(), folder_flags)};
      if (!folder) {
        break;
      }
    }
  }
  return folder;
}

class Copier {
 public:
  explicit Copier(const TreeCopy& copy) : shown_{copy.from}, files_{copy.cancel_fd} {
    from_ = Fd::checked(::open(copy.from.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                        "cannot copy " + in_quotes(copy.from.native()));
    // What the umask leaves of this mode tells which files will need no chmod.
    const bool made = ::mkdir(copy.to.c_str(), ACCESSPERMS) == 0;
    to_ = Fd{made ? ::open(copy.to.c_str(), folder_flags) : -1};
    if (!to_ || ::fstat(to_.get(), &new_top_) != 0 || ::fchmod(to_.get(), S_IRWXU) != 0) {
      throw system_failure("cannot make " + in_quotes(copy.to.native()));
    }
    if (drop_inherited_lists(to_.get())) {
      new_top_.st_mode = S_IRUSR;  // the list took the umask's place, so files start private
    }
    if (struct stat status{}; ::stat(copy.left_out.c_str(), &status) == 0) {
      left_out_ = identity_of(status);
    }
  }

  Copier(const TreeEntry& entry, int into, int cancel_fd)
      : shown_{fs::path{entry.shown}.parent_path()},
        is_for_move_{true},
        files_{cancel_fd},
        from_{Fd::checked(::fcntl(entry.parent, F_DUPFD_CLOEXEC, 0), attempt(entry.name))},
        to_{Fd::checked(::fcntl(into, F_DUPFD_CLOEXEC, 0), attempt(entry.name))} {
    drop_inherited_lists(into);
    ::fstat(into, &new_top_);
    new_top_.st_mode = S_IRUSR;  // the umask is not known, so files start private
  }

  void copy_all() {
    with_path_in_errors(".", [this] { copy_folder("."); });
    finish_all();
  }

  void copy_one(const std::string& name) {
    copy_entries({".", from_.duplicate(), to_.duplicate()}, {{name, DT_UNKNOWN}});
    finish_all();
  }

 private:
  struct Folder {
    fs::path path;  // from the top
    Fd from;
    Fd to;
  };

  // What a copy gets once its contents are in it.
  struct Original {
    struct stat status;
    Attributes attributes;
  };

  void finish_all() {
    jobs_.run([](const std::function<void()>& job) { job(); }, /*tasks_done_alone=*/0);
    // Children come first, because a folder's final mode may forbid entering it.
    for (const auto& [path, original] : std::views::reverse(folders_)) {
      with_path_in_errors(path, [this, &path = path, &original = original] {
        finish(open_copy(path).get(), original, /*mode_now=*/0);
      });
    }
  }

  template <class Step>
  void with_path_in_errors(const fs::path& path, const Step& step,
                           std::string_view name = {}) const {
    try {
      step();
    } catch (const std::system_error& error) {
      throw system_failure(attempt(name.empty() ? path : path / name), error.code().value());
    }
  }

  [[nodiscard]] std::string attempt(const fs::path& path) const {
    return (is_for_move_ ? "cannot move " : "cannot copy ") +
           in_quotes((shown_ / path).lexically_normal().native());
  }

  // Returns false if the entry was removed, or replaced by one of another type, since it was
  // listed. For a move that is an error, since the entry may have been renamed, and would then be
  // deleted.
  [[nodiscard]] bool is_still_there(bool succeeded) const {
    check(succeeded || (!is_for_move_ && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
                                          errno == ENXIO || errno == EINVAL)));
    return succeeded;
  }

  // A move may go to a file system, such as FAT, that has no modes, times or hard links.
  [[nodiscard]] bool is_lacked_by_destination() const {
    return is_for_move_ && (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS);
  }

  void refuse_mount(int fd, const fs::path& path) const {
    if (is_for_move_ && is_mount_point(fd)) {
      throw Error{Code::busy, attempt(path) + ": something is mounted there; unmount it first"};
    }
  }

  [[nodiscard]] Fd open_copy(const fs::path& path) const {
    Fd folder = open_beneath(to_, path);
    check(static_cast<bool>(folder));
    return folder;
  }

  void copy_folder(const fs::path& path) {
    files_.throw_if_cancelled();
    const std::ptrdiff_t depth = std::ranges::count(path.native(), '/');
    Folder folder{path, open_beneath(from_, path), {}};
    struct stat status{};
    if (!is_still_there(folder.from && ::fstat(folder.from.get(), &status) == 0) ||
        (depth > 0 && identity_of(status) == left_out_)) {
      return;
    }
    if (identity_of(status) == identity_of(new_top_)) {
      if (is_for_move_) {
        throw Error{Code::invalid_argument, attempt(path.parent_path()) + " into itself"};
      }
      return;
    }
    if (std::cmp_greater(depth, max_folder_depth)) {
      throw Error{Code::too_large, attempt(path) + ": folders are nested more than " +
                                       std::to_string(max_folder_depth) +
                                       " deep; remove or flatten them"};
    }
    refuse_mount(folder.from.get(), path);
    if (depth > 0) {
      check(::mkdirat(open_copy(path.parent_path()).get(), path.filename().c_str(), S_IRWXU) == 0);
    }
    folder.to = open_copy(path);
    Original original{status, attributes_to_copy(folder.from.get(), is_for_move_)};
    std::vector<DirectoryEntry> entries = read_directory(folder.from.get());
    {
      const std::lock_guard lock{mutex_};
      folders_.emplace_back(path, std::move(original));
    }
    for (; entries.size() > entries_per_job; entries.resize(entries.size() - entries_per_job)) {
      jobs_.push([this, path, share = std::vector(entries.end() - entries_per_job, entries.end())] {
        with_path_in_errors(path, [&] { copy_share(path, share); });
      });
    }
    copy_entries(folder, entries);
  }

  void copy_share(const fs::path& path, const std::vector<DirectoryEntry>& entries) {
    files_.throw_if_cancelled();
    if (Fd from = open_beneath(from_, path); is_still_there(static_cast<bool>(from))) {
      copy_entries({path, std::move(from), open_copy(path)}, entries);
    }
  }

  void copy_entries(const Folder& folder, const std::vector<DirectoryEntry>& entries) {
    for (const DirectoryEntry& entry : entries) {
      with_path_in_errors(
          folder.path, [&] { copy_entry(folder, entry.name.c_str(), entry.type); }, entry.name);
    }
  }

  void copy_entry(const Folder& folder, const char* name, unsigned char type) {
    struct stat status{};
    if (type != DT_REG && type != DT_DIR) {
      if (!is_still_there(::fstatat(folder.from.get(), name, &status, AT_SYMLINK_NOFOLLOW) == 0)) {
        return;
      }
      type = IFTODT(status.st_mode);
    }
    if (type == DT_REG) {
      copy_file(folder, name);
    } else if (type == DT_DIR) {
      jobs_.push([this, path = folder.path / name] {
        with_path_in_errors(path, [&] { copy_folder(path); });
      });
    } else if (type == DT_LNK || type == DT_FIFO) {
      copy_link_or_fifo(folder, name, status);
    } else if (is_for_move_) {
      throw Error{Code::unsupported,
                  attempt(folder.path / name) +
                      ": a socket or device cannot go to another file system; delete it first"};
    }
  }

  void copy_file(const Folder& folder, const char* name) {
    const Fd from{::openat(folder.from.get(), name,
                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    struct stat status{};
    if (!is_still_there(from && ::fstat(from.get(), &status) == 0)) {
      return;
    }
    if (errno = ENOENT; !is_still_there(S_ISREG(status.st_mode))) {
      return;
    }
    refuse_mount(from.get(), folder.path / name);
    std::unique_lock lock{mutex_, std::defer_lock};  // held until the file's first hard link exists
    if (status.st_nlink > 1) {
      lock.lock();
      const auto [first, is_new] = linked_.try_emplace(identity_of(status), folder.path / name);
      if (!is_new) {
        if (::linkat(open_copy(first->second.parent_path()).get(), first->second.filename().c_str(),
                     folder.to.get(), name, 0) == 0 ||
            (errno == EEXIST && !is_for_move_)) {
          return;
        }
        check(is_lacked_by_destination());
      }
    }
    // Extended attributes can be set only on a writable file.
    const mode_t mode = (status.st_mode & new_top_.st_mode & ACCESSPERMS) | S_IWUSR;
    const Fd to{::openat(folder.to.get(), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
    if (!to) {
      // A folder that changes can list a name twice. For a move, the destination may also take two
      // names for one, as by ignoring case.
      check(errno == EEXIST && !is_for_move_);
      return;
    }
    lock = {};
    files_.copy_contents(from.get(), to.get(), status);
    finish(to.get(), {status, attributes_to_copy(from.get(), is_for_move_)}, mode);
  }

  void copy_link_or_fifo(const Folder& folder, const char* name, const struct stat& status) const {
    const int to = folder.to.get();
    if (S_ISLNK(status.st_mode)) {
      const std::optional<std::string> target = read_link(folder.from.get(), name);
      if (!is_still_there(target.has_value())) {
        return;
      }
      check(::symlinkat(target->c_str(), to, name) == 0);
    } else {
      check(::mkfifoat(to, name, 0) == 0 &&
            ::fchmodat(to, name, status.st_mode & ACCESSPERMS, 0) == 0);
    }
    if (is_root_) {
      std::ignore = ::fchownat(to, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
    }
    const std::array times{status.st_atim, status.st_mtim};
    check(::utimensat(to, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0 ||
          is_lacked_by_destination());
  }

  void finish(int to, const Original& original, mode_t mode_now) const {
    const struct stat& status = original.status;
    const bool is_folder = S_ISDIR(status.st_mode);
    const bool same_owner = (status.st_uid == new_top_.st_uid && status.st_gid == own_group_) ||
                            (is_root_ && ::fchown(to, status.st_uid, status.st_gid) == 0);
    // A copy of another user's set-id program must not run as this user.
    const mode_t kept = same_owner || is_folder ? ALLPERMS : ALLPERMS & ~(S_ISUID | S_ISGID);
    mode_t mode = status.st_mode & kept;
    // As with `cp -a`, an attribute that the destination refuses is not an error. But without its
    // list, the mode would give the group all that the list gave to anyone.
    for (const auto& [name, value] : original.attributes) {
      if (::fsetxattr(to, name.c_str(), value.data(), value.size(), 0) != 0 &&
          name == access_list) {
        mode = mode_without_named_entries(value, mode) & ~S_IRWXG;
      }
    }
    const std::array times{status.st_atim, status.st_mtim};
    check((!is_folder && mode == mode_now) || ::fchmod(to, mode) == 0 ||
          is_lacked_by_destination());
    check(::futimens(to, times.data()) == 0 || is_lacked_by_destination());
  }

  const fs::path shown_;  // stands for the top in errors
  const bool is_for_move_ = false;
  const bool is_root_ = ::geteuid() == 0;
  const gid_t own_group_ = ::getegid();
  FileCopier files_;
  Fd from_;
  Fd to_;
  struct stat new_top_{};  // the top of the copy, as it was made
  std::optional<FileIdentity> left_out_;
  TaskStack<std::function<void()>> jobs_;
  std::mutex mutex_;
  std::vector<std::pair<fs::path, Original>> folders_;
  std::map<FileIdentity, fs::path> linked_;
};

}  // namespace

void copy_tree(const TreeCopy& copy) { Copier{copy}.copy_all(); }

void sync_tree(const fs::path& folder) {
  const std::string attempt = "cannot sync " + in_quotes(folder.native()) + " to the disk";
  const Fd top = Fd::checked(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), attempt);
  if (::syncfs(top.get()) != 0) {
    throw system_failure(attempt);
  }
}

void copy_for_move(const TreeEntry& entry, int into, int cancel_fd) {
  Copier{entry, into, cancel_fd}.copy_one(entry.name);
}

}  // namespace envhost
