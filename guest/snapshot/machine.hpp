// Tells what of a container is still as its image has it, without reading any file.
//
// No program can set back the time of an inode's last change, so a file whose time lies before the
// container was made is the image's. On an overlay, a change also copies up every folder above it.
// There the same test clears a folder with all that is beneath it, so a scan never enters most of
// the image, and needs no watches on it.
#pragma once

#include <sys/stat.h>

#include <set>

#include "guest/snapshot/engine_files.hpp"
#include "wire/configure.hpp"

namespace envhost::guest {

// Paths are absolute.
class Machine {
 public:
  // Make it before the guest changes anything.
  explicit Machine(const wire::Configure& configuration);

  [[nodiscard]] const std::string& image() const { return image_; }
  [[nodiscard]] const EngineFiles& engine_files() const { return engine_files_; }
  // Whether the path belongs to the kernel, the engine or envhost, and so to no checkpoint.
  [[nodiscard]] static bool omits(std::string_view path);
  [[nodiscard]] bool is_mount(std::string_view path) const { return mounts_.contains(path); }
  [[nodiscard]] bool is_on_root(std::string_view path) const;
  [[nodiscard]] bool is_of_image(const struct stat& status) const;
  // A change to one name of a hard link leaves the others with only their old modification time.
  [[nodiscard]] bool has_old_contents(const struct stat& status) const;
  // Whether all in that folder is of the image. It is never so for one above a mount or
  // `workspace`.
  [[nodiscard]] bool is_pristine(int parent, const std::string& name, const std::string& path,
                                 const std::string& workspace) const;

 private:
  std::string image_;
  EngineFiles engine_files_;
  std::set<std::string, std::less<>> mounts_;     // all but the root
  std::pair<std::int64_t, std::int64_t> made_{};  // in seconds and nanoseconds
  bool copies_folders_up_ = false;
};

}  // namespace envhost::guest
