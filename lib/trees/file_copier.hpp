// Copies one open file to another, with as few system calls as the file system allows.
#pragma once

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <atomic>
#include <envhost/fd.hpp>
#include <string>

namespace envhost {

// Safe from many threads. Its errors are bare, and the caller adds the path.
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

  void copy_contents(int from, int to, const struct stat& facts) {
    if (facts.st_size == 0 || clone(from, to)) {
      return;
    }
    if (facts.st_blocks * S_BLKSIZE >= facts.st_size) {
      copy_range(from, to, 0, facts.st_size);
      return;
    }
    for (off_t end = 0; end < facts.st_size;) {
      const off_t start = ::lseek(from, end, SEEK_DATA);
      end = start < 0 ? start : ::lseek(from, start, SEEK_HOLE);
      if (end < 0) {
        check(errno == ENXIO);  // only a hole is left
        break;
      }
      copy_range(from, to, start, std::min(end, facts.st_size));
    }
    check(::ftruncate(to, facts.st_size) == 0);
  }

  // As with `cp -a`, one that the other side does not take is no failure.
  static void copy_user_attributes(int from, int to) {
    if (::flistxattr(from, nullptr, 0) <= 0) {
      return;
    }
    std::string names(XATTR_LIST_MAX, '\0');
    std::string value(XATTR_SIZE_MAX, '\0');
    names.resize(std::max<ssize_t>(::flistxattr(from, names.data(), names.size()), 0));
    for (std::size_t at = 0; at < names.size();) {
      const std::string name = names.c_str() + at;
      at += name.size() + 1;
      const ssize_t size = name.starts_with("user.")
                               ? ::fgetxattr(from, name.c_str(), value.data(), value.size())
                               : -1;
      if (size >= 0) {
        ::fsetxattr(to, name.c_str(), value.data(), size, 0);
      }
    }
  }

 private:
  static constexpr off_t bytes_between_looks = off_t{16} << 20;  // at the cancellation
  static constexpr off_t buffer_size = 65536;

  static bool is_lacking(int number) {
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
    if (is_lacking(errno)) {
      can_clone_ = false;
    }
    return false;
  }

  void copy_range(int from, int to, off_t at, off_t end) {
    for (off_t unchecked = 0; at < end;) {
      const ssize_t count = copy_some(from, to, at, std::min(end - at, bytes_between_looks));
      if (count == 0) {
        return;  // it has shrunk
      }
      check(count > 0 || errno == EINTR);
      at += std::max<ssize_t>(count, 0);
      unchecked += count;
      if (unchecked >= bytes_between_looks) {
        throw_if_cancelled();
        unchecked = 0;
      }
    }
  }

  ssize_t copy_some(int from, int to, off_t at, off_t most) {
    if (can_copy_ranges_) {
      off64_t read_at = at;
      off64_t write_at = at;
      const ssize_t count = ::copy_file_range(from, &read_at, to, &write_at, most, 0);
      if (count >= 0 || !is_lacking(errno)) {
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

}  // namespace envhost
