#include "guest/snapshot/machine.hpp"

#include <mntent.h>

#include <envhost/fd.hpp>
#include <fstream>

#include "guest/snapshot/file_stamp.hpp"
#include "paths/real_path.hpp"

namespace envhost::guest {
namespace {

using Moment = std::pair<std::int64_t, std::int64_t>;

// With redirects, a renamed folder takes along folders that look untouched under a wrong path.
bool redirects_folders(const mntent& root) {
  std::string by_default;
  std::ifstream{"/sys/module/overlay/parameters/redirect_dir"} >> by_default;
  const std::string_view options = root.mnt_opts;
  const auto has = [&](const char* option) { return options.find(option) != std::string::npos; };
  return has("redirect_dir=on") || has("metacopy=on") ||
         (by_default != "N" && !has("redirect_dir="));
}

// An overlay's root is the folder that was made for this container's changes.
std::optional<Moment> birth_of_overlay(std::int64_t created_ms) {
  struct statx root{};
  if (::statx(AT_FDCWD, "/", 0, STATX_BTIME, &root) == 0 && (root.stx_mask & STATX_BTIME) != 0) {
    return Moment{root.stx_btime.tv_sec, root.stx_btime.tv_nsec};
  }
  constexpr std::int64_t coarse_clock_lag_ms = 20;
  const std::int64_t safe_ms = created_ms - coarse_clock_lag_ms;
  return created_ms > 0 ? std::optional{Moment{safe_ms / 1000, safe_ms % 1000 * 1'000'000}}
                        : std::nullopt;
}

// The first guest leaves a mark, which later ones find. A root that cannot take it cannot change.
Moment first_start() {
  constexpr const char* mark = "/.envhost/started";
  ::mkdir("/.envhost", 0755);
  std::ignore = ::mknod(mark, S_IFREG | 0444U, 0);
  struct stat status{};
  return ::stat(mark, &status) == 0 ? Moment{status.st_ctim.tv_sec, status.st_ctim.tv_nsec}
                                    : Moment{std::time(nullptr) - 1, 0};
}

}  // namespace

Machine::Machine(const wire::Configure& configuration)
    : image_{configuration.image.value_or("")}, engine_files_{configuration.sandbox.value_or("")} {
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/self/mounts", "re"),
                                                    ::endmntent};
  std::string line(64 * limits::kib, '\0');  // an overlay's options name every layer
  std::string root_type;
  for (mntent mount{}; table && ::getmntent_r(table.get(), &mount, line.data(),
                                              static_cast<int>(line.size())) != nullptr;) {
    if (std::string_view{mount.mnt_dir} != "/") {
      mounts_.emplace(mount.mnt_dir);
    } else {
      root_type = mount.mnt_type;
      copies_folders_up_ = root_type != "overlay" || !redirects_folders(mount);
    }
  }
  const bool is_fuse = root_type == "fuse.fuse-overlayfs";
  if (is_fuse) {
    take_root_for_local();
  }
  const std::optional<Moment> birth =
      is_fuse || root_type == "overlay" ? birth_of_overlay(configuration.created_ms) : std::nullopt;
  made_ = birth ? *birth : first_start();
  copies_folders_up_ = copies_folders_up_ && birth;
}

bool Machine::omits(std::string_view path) {
  constexpr std::array<std::string_view, 8> paths{"/proc",
                                                  "/sys",
                                                  "/dev",
                                                  "/.envhost",
                                                  "/.envhost-sockets",
                                                  "/.dockerenv",
                                                  "/run/.containerenv",
                                                  "/run/secrets"};
  return std::ranges::find(paths, path) != paths.end();
}

bool Machine::is_on_root(std::string_view path) const {
  return std::ranges::none_of(mounts_,
                              [&](const std::string& mount) { return lies_in(path, mount); });
}

bool Machine::is_of_image(const struct stat& status) const {
  return Moment{status.st_ctim.tv_sec, status.st_ctim.tv_nsec} < made_;
}

bool Machine::has_old_contents(const struct stat& status) const {
  return is_of_image(status) || Moment{status.st_mtim.tv_sec, status.st_mtim.tv_nsec} < made_;
}

bool Machine::is_pristine(int parent, const std::string& name, const std::string& path,
                          const std::string& workspace) const {
  const auto beneath = mounts_.lower_bound(path + '/');
  // FUSE would answer from its cache, which knows nothing of a copy-up.
  struct statx status{};
  return copies_folders_up_ && !lies_in(workspace, path) && !is_mount(path) &&
         (beneath == mounts_.end() || !lies_in(*beneath, path)) &&
         ::statx(parent, name.c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
                 STATX_TYPE | STATX_CTIME, &status) == 0 &&
         S_ISDIR(status.stx_mode) &&
         Moment{status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec} < made_;
}

}  // namespace envhost::guest
