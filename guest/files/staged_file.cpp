#include "guest/files/staged_file.hpp"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include <cstdio>
#include <cstring>
#include <thread>

#include "guest/snapshot/file_stamp.hpp"
#include "paths/access_lists.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {
namespace {

constexpr std::string_view temporary_start = ".envhost-";
constexpr std::string_view temporary_end = ".tmp";
constexpr std::string_view replacement_end = ".next.tmp";

std::string name_ending(std::string_view end) {
  return (std::string{temporary_start} + random_id()).append(end);
}

// Copies extended attributes, which include access control lists and security labels.
bool copy_attributes(int from, int to, bool also_users) {
  std::array<char, 4096> names;
  const ssize_t size = ::flistxattr(from, names.data(), names.size());
  for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(std::strlen(&names[at])) + 1) {
    if (!also_users && std::string_view{&names[at]}.starts_with(user_attribute_prefix)) {
      continue;
    }
    std::array<char, 4096> value;
    const ssize_t length = ::fgetxattr(from, &names[at], value.data(), value.size());
    if (length < 0 || ::fsetxattr(to, &names[at], value.data(), length, 0) != 0) {
      return false;
    }
  }
  return size >= 0 || errno == ENOTSUP;
}

// After a renaming onto a file of the image, fuse-overlayfs forgets that file, so the next deletion
// would uncover it. A new link does not have that fault.
bool put_in_place(int from, const std::string& staged, int to, const std::string& name) {
  if (!is_on_fuse_root(to)) {
    return ::renameat(from, staged.c_str(), to, name.c_str()) == 0;
  }
  return (unlink_for_good(to, name) || errno == ENOENT) &&
         ::linkat(from, staged.c_str(), to, name.c_str(), 0) == 0 &&
         ::unlinkat(from, staged.c_str(), 0) == 0;
}

}  // namespace

std::string temporary_name() { return name_ending(temporary_end); }

bool is_temporary_name(std::string_view name) {
  return name.starts_with(temporary_start) && name.ends_with(temporary_end);
}

bool is_replacement_name(std::string_view name) {
  return name.starts_with(temporary_start) && name.ends_with(replacement_end);
}

void replace_with_link(int parent, const std::string& name, const std::string& shown,
                       const std::function<int(const char*)>& make_link) {
  const std::string staged = temporary_name();
  const bool worked = make_link(staged.c_str()) == 0 && put_in_place(parent, staged, parent, name);
  const int cause = errno;
  ::unlinkat(parent, staged.c_str(), 0);  // rename leaves `staged` if both names link to one file
  if (!worked) {
    throw system_failure("cannot make the link " + in_quotes(shown), cause);
  }
}

ChangeLock::ChangeLock(const std::vector<int>& folders) {
  for (const int folder : folders) {
    Fd opened{::openat(folder, ".", O_RDONLY | O_CLOEXEC)};
    if (struct stat status{}; opened && ::fstat(opened.get(), &status) == 0) {
      folders_.try_emplace(identity_of(status), std::move(opened));
    }
  }
  static std::mutex mutex;
  among_threads_ = std::unique_lock{mutex};
  // A user's program may hold such a lock for ever, so the wait has an end.
  const Deadline deadline = after_ms(2000);
  for (const auto& [identity, folder] : folders_) {
    while (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
  }
}

// Closing is not enough while a child that is being started has a copy of the descriptor.
ChangeLock::~ChangeLock() {
  for (const auto& [identity, folder] : folders_) {
    ::flock(folder.get(), LOCK_UN);
  }
}

StagedFile::StagedFile(int parent, std::string name, std::string shown, mode_t mode)
    : parent_{parent},
      name_{std::move(name)},
      shown_{std::move(shown)},
      // A file with no name leaves nothing behind if the guest is killed.
      file_{::openat(parent, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode)} {
  if (!file_ && (errno == EOPNOTSUPP || errno == EISDIR)) {
    const std::string temporary = temporary_name();
    file_.reset(::openat(parent, temporary.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
    temporary_name_ = file_ ? temporary : "";
  }
  if (!file_ && (errno == EACCES || errno == EPERM || errno == EROFS)) {
    // A file can be writable in a folder that is not.
    folder_errno_ = errno;
    file_.reset(::memfd_create("staged", MFD_CLOEXEC));
  }
  if (!file_) {
    throw failure();
  }
}

StagedFile::~StagedFile() {
  if (!temporary_name_.empty()) {
    ::unlinkat(parent_, temporary_name_.c_str(), 0);
  }
}

Error StagedFile::failure() const { return system_failure("cannot write " + in_quotes(shown_)); }

void StagedFile::write(std::string_view bytes) {
  write_all(file_.get(), bytes, "cannot write " + in_quotes(shown_));
  size_ += static_cast<off_t>(bytes.size());
}

void StagedFile::set_attributes(const StringMap& attributes) {
  if (folder_errno_ == 0) {
    replace_attributes(file_.get(), attributes, shown_);
  }
  attributes_ = attributes;
}

bool StagedFile::link_as(const std::string& name) {
  if (folder_errno_ != 0) {
    errno = folder_errno_;
    return false;
  }
  if (!temporary_name_.empty()) {
    return ::linkat(parent_, temporary_name_.c_str(), parent_, name.c_str(), 0) == 0;
  }
  // Older kernels allow AT_EMPTY_PATH only with a capability, so /proc is the fallback.
  const std::string by_proc = path_of_fd(file_.get());
  return ::linkat(file_.get(), "", parent_, name.c_str(), AT_EMPTY_PATH) == 0 ||
         (errno != EEXIST &&
          ::linkat(AT_FDCWD, by_proc.c_str(), parent_, name.c_str(), AT_SYMLINK_FOLLOW) == 0);
}

void StagedFile::link_temporarily(std::string temporary) {
  if (temporary_name_.empty()) {
    if (!link_as(temporary)) {
      throw failure();
    }
    temporary_name_ = std::move(temporary);
  }
}

void StagedFile::commit(int parent, const std::string& name) {
  link_temporarily(temporary_name());
  if (!put_in_place(parent_, temporary_name_, parent, name)) {
    throw failure();
  }
  temporary_name_.clear();
}

void StagedFile::commit_new() {
  if (link_as(name_)) {
    // inotify reports a new link as no write, so the modification time is set to cause a write
    // event.
    const std::array times{timespec{.tv_nsec = UTIME_OMIT}, timespec{.tv_nsec = UTIME_NOW}};
    ::utimensat(parent_, name_.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return;
  }
  if (errno == EEXIST) {
    throw Error{Code::already_exists, in_quotes(shown_) + " already exists"};
  }
  commit();  // the file system has no hard links
}

bool StagedFile::copy_metadata(const RegularFile& old) {
  if (::fgetxattr(old.fd.get(), access_list, nullptr, 0) < 0) {
    drop_inherited_lists(file_.get());
  }
  struct stat own{};
  const bool same_owner = ::fstat(file_.get(), &own) == 0 && own.st_uid == old.status.st_uid &&
                          own.st_gid == old.status.st_gid;
  const bool has_owner =
      same_owner || ::fchown(file_.get(), old.status.st_uid, old.status.st_gid) == 0;
  // A set-id bit must not pass to another owner.
  return ::fchmod(file_.get(), old.status.st_mode & (has_owner ? ALLPERMS : ACCESSPERMS)) == 0 &&
         has_owner && own.st_dev == old.status.st_dev &&
         copy_attributes(old.fd.get(), file_.get(), /*also_users=*/!attributes_);
}

void StagedFile::replace(const RegularFile& old) {
  if (old.status.st_nlink == 1 && !is_on_fuse_root(parent_) && copy_metadata(old)) {
    try {
      const std::string replacement = name_ending(replacement_end);
      link_temporarily(replacement);
      // Without O_TMPFILE the file already has a temporary name. Watches need the replacement name.
      if (temporary_name_ != replacement &&
          ::renameat(parent_, temporary_name_.c_str(), parent_, replacement.c_str()) == 0) {
        temporary_name_ = replacement;
      }
      commit();
      return;
    } catch (const Error& error) {
      // A file that is a mount point, or another user's in a sticky folder, can only be rewritten.
      if (error.code() != Code::busy && error.code() != Code::permission_denied) {
        throw;
      }
    }
  }
  copy_into(old, 0);
  if (::ftruncate(old.fd.get(), size_) != 0) {
    throw failure();
  }
}

void StagedFile::append_to(const RegularFile& old) { copy_into(old, old.status.st_size); }

void StagedFile::copy_into(const RegularFile& old, off_t offset) {
  // Reserving the space makes a full disk fail before the first byte has changed.
  if (size_ > 0 && ::fallocate(old.fd.get(), FALLOC_FL_KEEP_SIZE, offset, size_) != 0 &&
      (errno == ENOSPC || errno == EDQUOT)) {
    throw failure();
  }
  if (attributes_) {
    replace_attributes(old.fd.get(), *attributes_, shown_);
  }
  ::lseek(file_.get(), 0, SEEK_SET);
  std::array<char, 65536> buffer;
  while (const std::size_t count = read_some(file_.get(), buffer)) {
    write_all(old.fd.get(), {buffer.data(), count}, "cannot write " + in_quotes(shown_));
  }
}

}  // namespace envhost::guest
