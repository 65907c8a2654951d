#include "guest/snapshot/metadata.hpp"

#include <sys/xattr.h>

#include <envhost/fd.hpp>
#include <set>
#include <sstream>

namespace envhost::guest {
namespace {

// The slash makes the kernel follow a descriptor's link, but the name after it is not followed.
std::string reachable_path(int parent, const std::string& name) {
  return name.starts_with('/') ? name : path_of_fd(parent) + (name.empty() ? "" : '/' + name);
}

// The rest are the notes of an overlay or of a security module.
bool is_kept_attribute(std::string_view name) {
  return name == "security.capability" || name.starts_with("system.posix_acl_") ||
         (name.starts_with("user.") && !name.starts_with("user.overlay.") &&
          !name.starts_with("user.fuseoverlayfs.") && !name.starts_with("user.containers."));
}

// The kernel keeps both a list and a value within this size.
using AttributeBuffer = std::array<char, 65536>;

std::set<std::string> attribute_names(const std::string& path, bool follows) {
  AttributeBuffer buffer;
  const auto list = follows ? ::listxattr : ::llistxattr;
  std::set<std::string> names;
  // Nearly no file has any, and asking for the size spares the kernel a large allocation.
  const ssize_t size =
      list(path.c_str(), nullptr, 0) > 0 ? list(path.c_str(), buffer.data(), buffer.size()) : 0;
  for (ssize_t at = 0; at < size;) {
    const std::string_view name = buffer.data() + at;
    if (is_kept_attribute(name)) {
      names.emplace(name);
    }
    at += std::ssize(name) + 1;
  }
  return names;
}

}  // namespace

std::shared_ptr<const PathMetadata> metadata_at(int parent, const std::string& name,
                                                const struct stat& status) {
  PathMetadata metadata{status.st_uid, status.st_gid};
  if (!S_ISDIR(status.st_mode)) {
    metadata.names = static_cast<std::uint32_t>(status.st_nlink);
    metadata.inode = status.st_nlink > 1 ? status.st_ino : 0;
  }
  if (S_ISREG(status.st_mode)) {
    // Times after the year 2262 do not fit, and are not kept.
    constexpr std::int64_t second = 1'000'000'000;
    if (std::abs(status.st_mtim.tv_sec) < INT64_MAX / second) {
      metadata.modified_ns = (status.st_mtim.tv_sec * second) + status.st_mtim.tv_nsec;
    }
  }
  const std::string path = reachable_path(parent, name);
  for (const std::string& attribute :
       S_ISLNK(status.st_mode) ? std::set<std::string>{} : attribute_names(path, false)) {
    AttributeBuffer value;
    if (const ssize_t size =
            ::lgetxattr(path.c_str(), attribute.c_str(), value.data(), value.size());
        size >= 0) {
      const std::string line =
          attribute + '\0' + base64::encode({value.data(), static_cast<std::size_t>(size)}) + '\0';
      if (metadata.attributes.size() + line.size() <= PathMetadata::most_attribute_bytes) {
        metadata.attributes += line;
      }
    }
  }
  return PathMetadata::shared(std::move(metadata));
}

bool set_metadata(int parent, const std::string& name, const PathMetadata& metadata) {
  if (::fchownat(parent, name.c_str(), metadata.uid, metadata.gid,
                 AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 &&
      errno != EPERM) {
    return false;
  }
  const std::string path = reachable_path(parent, name);
  const bool follows = name.empty();
  // A new file may have inherited an access list from its folder.
  for (const std::string& attribute : attribute_names(path, follows)) {
    (follows ? ::removexattr : ::lremovexattr)(path.c_str(), attribute.c_str());
  }
  std::istringstream lines{metadata.attributes};
  for (std::string attribute, encoded;
       std::getline(lines, attribute, '\0') && std::getline(lines, encoded, '\0');) {
    const std::string value = base64::decode(encoded);
    if ((follows ? ::setxattr : ::lsetxattr)(path.c_str(), attribute.c_str(), value.data(),
                                             value.size(), 0) != 0 &&
        errno != EPERM && errno != ENOTSUP) {
      return false;
    }
  }
  return true;
}

}  // namespace envhost::guest
