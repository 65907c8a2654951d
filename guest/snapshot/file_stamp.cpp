#include "guest/snapshot/file_stamp.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <boost/container_hash/hash.hpp>

#include "guest/files/tree_walker.hpp"

namespace envhost::guest {
namespace {

void read_link_into(TreeRecord& record, int parent, const std::string& name,
                    const Stamper& stamper) {
  const std::optional<struct stat> status = stat_at(parent, name);
  record.content = status ? read_link(parent, name) : std::nullopt;
  if (record.content) {
    record.state = {.kind = NodeKind::link, .ignored = record.state.ignored};
    record.stamp = stamper.stamp(*status);
  } else {
    record.state = {};
  }
}

// Empty if it cannot be read.
std::optional<std::string> read_up_to(int file, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  for (ssize_t count = 1; filled < size && count > 0; filled += static_cast<std::size_t>(count)) {
    count = ::read(file, bytes.data() + filled, size - filled);
    if (count < 0) {
      return {};
    }
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace

bool is_local(int fd) {
  // Lustre, GPFS, VirtualBox and BeeGFS have no name in the kernel's header.
  static constexpr std::array<std::uint32_t, 14> remote{
      NFS_SUPER_MAGIC, FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC, SMB_SUPER_MAGIC,
      V9FS_MAGIC,      CEPH_SUPER_MAGIC, OCFS2_SUPER_MAGIC, AFS_SUPER_MAGIC,  AFS_FS_MAGIC,
      0x0BD00BD0,      0x47504653,       0x786F4256,        0x19830326};
  struct statfs system{};
  return ::fstatfs(fd, &system) == 0 &&
         std::ranges::find(remote, static_cast<std::uint32_t>(system.f_type)) == remote.end();
}

// File times come from the coarse clock, so a change after this has a time no earlier than it.
Stamper::Stamper(bool local) : local_{local} { ::clock_gettime(CLOCK_REALTIME_COARSE, &now_); }

std::uint64_t Stamper::stamp(const struct stat& status) const {
  const timespec& changed = status.st_ctim;
  // A round time suggests a file system that keeps only whole seconds, or hundredths.
  const bool exact = local_ && changed.tv_nsec % 10'000'000 != 0;
  if (std::pair{changed.tv_sec + (exact ? 0 : 2), changed.tv_nsec} >=
      std::pair{now_.tv_sec, now_.tv_nsec}) {
    return 0;
  }
  std::size_t hash = status.st_ino;
  for (const std::int64_t part : {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                  changed.tv_sec, changed.tv_nsec}) {
    boost::hash_combine(hash, part);
  }
  return hash | 1U;
}

void read_into(TreeRecord& record, int parent, const std::string& name, std::int64_t max_size,
               bool local) {
  const Stamper stamper{local};
  record.stamp = 0;
  record.size = 0;
  const Fd file{::openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!file && errno == ELOOP) {
    read_link_into(record, parent, name, stamper);
    return;
  }
  if (!file && code_of_errno(errno) == Code::busy) {
    throw system_failure("cannot read " + in_quotes(record.path));  // no fault of the file's
  }
  struct stat status{};
  if (file ? ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) : errno == ENOENT) {
    record.state = {};  // it has gone, or become something else, since it was listed
  } else if (status.st_size > max_size) {
    record.state = NodeState::skipped(SkipReason::too_large);
  } else {
    record.content = file ? read_up_to(file.get(), status.st_size) : std::nullopt;
    if (record.content) {
      record.state.kind = NodeKind::file;
      record.state.mode = status.st_mode & ALLPERMS;
      record.stamp = stamper.stamp(status);
    } else {
      record.state = NodeState::skipped(SkipReason::unreadable);
    }
  }
}

}  // namespace envhost::guest
