#include "guest/snapshot/file_stamp.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/container_hash/hash.hpp>

namespace envhost::guest {

namespace {

std::atomic<dev_t> local_root{0};

}  // namespace

void take_root_for_local() {
  if (struct stat root{}; ::stat("/", &root) == 0) {
    local_root = root.st_dev;
  }
}

bool is_on_fuse_root(int fd) {
  struct stat status{};
  return local_root != 0 && ::fstat(fd, &status) == 0 && status.st_dev == local_root;
}

bool is_local(int fd) {
  if (is_on_fuse_root(fd)) {
    return true;
  }
  // Lustre, GPFS, VirtualBox and BeeGFS have no name in the kernel's header.
  static constexpr std::array<std::uint32_t, 14> remote{
      NFS_SUPER_MAGIC, FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC, SMB_SUPER_MAGIC,
      V9FS_MAGIC,      CEPH_SUPER_MAGIC, OCFS2_SUPER_MAGIC, AFS_SUPER_MAGIC,  AFS_FS_MAGIC,
      0x0BD00BD0,      0x47504653,       0x786F4256,        0x19830326};
  struct statfs system{};
  return ::fstatfs(fd, &system) == 0 &&
         std::ranges::find(remote, static_cast<std::uint32_t>(system.f_type)) == remote.end();
}

std::uint64_t stamp_of(const struct stat& status) {
  std::size_t hash = status.st_ino;
  for (const std::int64_t part : {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec}) {
    boost::hash_combine(hash, part);
  }
  return hash | 1U;
}

// File times come from the coarse clock, so a change after this has a time no earlier than it.
Stamper::Stamper(bool local) : local_{local} { ::clock_gettime(CLOCK_REALTIME_COARSE, &now_); }

// A round time suggests a file system that keeps only whole seconds, or hundredths.
bool Stamper::is_exact(const struct stat& status) const {
  return local_ && status.st_ctim.tv_nsec % 10'000'000 != 0;
}

std::uint64_t Stamper::stamp(const struct stat& status) const {
  const timespec& changed = status.st_ctim;
  const bool is_young = std::pair{changed.tv_sec + (is_exact(status) ? 0 : 2), changed.tv_nsec} >=
                        std::pair{now_.tv_sec, now_.tv_nsec};
  return is_young ? 0 : stamp_of(status);
}

bool Stamper::is_nearly_old(const struct stat& status) const {
  return is_exact(status) && status.st_ctim.tv_sec <= now_.tv_sec + 1 && stamp(status) == 0;
}

// Two ticks, since newer kernels give a file a time between the present tick and the next.
void wait_for_clock_tick() {
  timespec tick{};
  ::clock_getres(CLOCK_REALTIME_COARSE, &tick);
  tick.tv_nsec *= 2;
  ::nanosleep(&tick, nullptr);
}

std::optional<timespec> date_before_now(int file, bool long_ago) {
  timespec past{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &past);
  const std::array times{timespec{.tv_nsec = UTIME_OMIT},
                         timespec{long_ago ? 1 : past.tv_sec, std::max(past.tv_nsec - 1, 1L)}};
  return ::futimens(file, times.data()) == 0 ? std::optional{times[1]} : std::nullopt;
}

}  // namespace envhost::guest
