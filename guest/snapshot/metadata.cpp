#include "guest/snapshot/metadata.hpp"

#include <sys/xattr.h>

#include <envhost/fd.hpp>
#include <map>
#include <set>
#include <sstream>

#include "lib/trees/directory.hpp"
#include "paths/access_lists.hpp"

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

std::optional<std::string> attribute_value(const std::string& path, const std::string& attribute,
                                           bool follows) {
  AttributeBuffer value;
  const ssize_t size = (follows ? ::getxattr : ::lgetxattr)(path.c_str(), attribute.c_str(),
                                                            value.data(), value.size());
  return size < 0 ? std::nullopt : std::optional{std::string{value.data(), value.data() + size}};
}

// The user's attributes come first, since an access list can take away the right to set them.
using Attributes = std::map<std::string, std::string, std::greater<>>;

Attributes parse_attributes(const std::string& text) {
  Attributes attributes;
  std::istringstream lines{text};
  for (std::string attribute, encoded; std::getline(lines, attribute, '\0') &&
                                       std::getline(lines, encoded, '\0') && !attribute.empty();) {
    attributes[attribute] = base64::decode(encoded);
  }
  return attributes;
}

bool changes_owner(const PathMetadata& metadata, const struct stat& status) {
  return metadata.uid != PathMetadata::as_folder &&
         Owner::of(status) != Owner{metadata.uid, metadata.gid};
}

bool lacks_ids() {
  static const bool answer = [] {
    const Fd map{::open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC)};
    return map && read_all(map.get(), 65536).find(" 4294967295") == std::string::npos;
  }();
  return answer;
}

// A user namespace shows every id that it lacks as 65534, which must not pass for the real owner.
bool is_unmapped(uid_t id) { return id == 65534 && lacks_ids(); }

// The mode in which the group has no right that others lack.
mode_t without_group_s_own(mode_t mode) { return mode & (~mode_t{S_IRWXG} | mode << 3U); }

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
    if (status.st_mtim.tv_sec > INT64_MIN / second && status.st_mtim.tv_sec < INT64_MAX / second) {
      metadata.modified_ns = (status.st_mtim.tv_sec * second) + status.st_mtim.tv_nsec;
    }
  }
  metadata.attributes = attributes_at(parent, name, status);
  return PathMetadata::shared(std::move(metadata));
}

std::string attributes_at(int parent, const std::string& name, const struct stat& status) {
  std::string lines;
  const std::string path = reachable_path(parent, name);
  for (const std::string& attribute :
       S_ISLNK(status.st_mode) ? std::set<std::string>{} : attribute_names(path, false)) {
    if (const std::optional<std::string> value = attribute_value(path, attribute, false)) {
      const std::string line = attribute + '\0' + base64::encode(*value) + '\0';
      if (lines.size() + line.size() > PathMetadata::most_attribute_bytes) {
        return lines.append(PathMetadata::cut_mark);
      }
      lines += line;
    }
  }
  return lines;
}

bool lack_an_id(const std::string& attributes) {
  return !attributes.empty() &&
         std::ranges::any_of(parse_attributes(attributes), [](const auto& attribute) {
           const auto& [name, list] = attribute;
           return is_access_list(name) && std::ranges::any_of(entries_of_list(list), lacks_its_id);
         });
}

std::shared_ptr<const PathMetadata> carried_metadata(const struct stat& status,
                                                     std::string attributes, Owner folder,
                                                     Owner restorer) {
  PathMetadata metadata = PathMetadata::plain();
  const Owner owner = Owner::of(status);
  if (is_unmapped(owner.uid) || is_unmapped(owner.gid)) {
    if ((S_ISREG(status.st_mode) && (status.st_mode & (S_ISUID | S_ISGID)) != 0) ||
        (is_unmapped(owner.gid) && owner.gid != folder.gid &&
         without_group_s_own(status.st_mode) != status.st_mode)) {
      metadata.gid = PathMetadata::unknown;
    }
  } else if (owner != folder || (restorer.uid != 0 && owner.gid != restorer.gid)) {
    // Only root gives a path the owner of its folder unasked.
    metadata.uid = owner.uid;
    metadata.gid = owner.gid;
  }
  metadata.attributes = std::move(attributes);
  if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
    metadata.inode = status.st_ino & ~PathMetadata::planned_inode;
  }
  return metadata != PathMetadata::plain() ? PathMetadata::shared(std::move(metadata)) : nullptr;
}

std::shared_ptr<const PathMetadata> carried_metadata_of_top(const std::string& path,
                                                            const struct stat& status) {
  constexpr Owner nobody{PathMetadata::as_folder, PathMetadata::as_folder};
  auto metadata = carried_metadata(status, attributes_at(AT_FDCWD, path, status), nobody, {});
  return metadata ? metadata : PathMetadata::shared(PathMetadata::plain());
}

bool set_metadata(int parent, const std::string& name, const PathMetadata& metadata, bool is_new) {
  const auto is_beyond_guest = [] { return errno == EPERM || errno == EINVAL || errno == ENOTSUP; };
  const auto give_to = [&](uid_t uid) {
    return ::fchownat(parent, name.c_str(), uid, metadata.gid,
                      AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
  };
  struct stat status{};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) {
    return false;
  }
  // Even a chown to the present owner would clear a file's capabilities. Whoever cannot give a file
  // away can still give it a group of their own.
  if (changes_owner(metadata, status) && !give_to(metadata.uid) &&
      (!is_beyond_guest() ||
       (status.st_gid != metadata.gid && !give_to(~uid_t{0}) && !is_beyond_guest()))) {
    return false;
  }
  Attributes attributes = parse_attributes(metadata.attributes);
  const std::string path = reachable_path(parent, name);
  const bool follows = name.empty();
  // A new file may have inherited an access list from its folder.
  const std::set<std::string> present = attribute_names(path, follows);
  for (const std::string& attribute : present) {
    if (const auto wanted = attributes.find(attribute); wanted == attributes.end()) {
      (follows ? ::removexattr : ::lremovexattr)(path.c_str(), attribute.c_str());
    } else if (attribute_value(path, attribute, follows) == wanted->second) {
      attributes.erase(wanted);
    }
  }
  const auto set = [&](const std::string& key, const std::string& value) {
    const auto call = follows ? ::setxattr : ::lsetxattr;
    return call(path.c_str(), key.c_str(), value.data(), value.size(), 0) == 0;
  };
  return std::ranges::all_of(attributes, [&](const auto& attribute) {
    const auto& [key, value] = attribute;
    if (set(key, value)) {
      return true;
    }
    if (errno != EINVAL || !is_access_list(key) || !is_new) {
      return is_beyond_guest();
    }
    // The list names an id that the guest lacks, though the path may have inherited the same one.
    // With no list at all, the mode would give the group all that the list gave to anyone.
    return give_the_same(attribute_value(path, key, follows).value_or(""), value,
                         /*but_for_mode=*/key == access_list) ||
           set(key, without_named_entries(value)) || is_beyond_guest();
  });
}

bool relies_on_owner(mode_t mode) {
  return (mode & (S_ISUID | S_ISGID)) != 0 || without_group_s_own(mode) != mode;
}

mode_t mode_for_owner(const struct stat& made, Owner wanted, mode_t mode) {
  const bool is_unknown = wanted.gid == PathMetadata::unknown;
  if (S_ISREG(made.st_mode)) {
    mode &=
        ~((made.st_uid != wanted.uid ? S_ISUID : 0U) | (made.st_gid != wanted.gid ? S_ISGID : 0U));
  }
  // A path that has a group which the sandbox cannot name got it from its folder, as it did before.
  const bool is_lost = made.st_gid != wanted.gid && lacks_ids() && !is_unmapped(made.st_gid);
  return is_unknown || is_lost ? without_group_s_own(mode) : mode;
}

mode_t mode_for_list(int parent, const std::string& name, const PathMetadata& metadata,
                     mode_t mode) {
  const std::string list =
      metadata.attributes.empty() ? "" : parse_attributes(metadata.attributes)[access_list];
  const mode_t narrow = mode_without_named_entries(list, mode);
  if (narrow == mode) {
    return mode;
  }
  const std::optional<std::string> present =
      attribute_value(reachable_path(parent, name), access_list, name.empty());
  return present && give_the_same(*present, without_named_entries(list), /*but_for_mode=*/true)
             ? narrow
             : mode;
}

void change_metadata(int parent, const std::string& name, const PathMetadata& metadata, mode_t mode,
                     const std::string& shown) {
  const auto refusal = [&] {
    return Error{Code::permission_denied,
                 "this user cannot give " + in_quotes(shown) + " its owner and attributes back"};
  };
  const auto look = [&] {
    const std::optional<struct stat> status = stat_at(parent, name);
    if (!status) {
      throw refusal();
    }
    return *status;
  };
  const auto set_mode = [&](mode_t wanted) {
    const struct stat status = look();
    return S_ISLNK(status.st_mode) || (status.st_mode & ALLPERMS) == wanted ||
           ::fchmodat(parent, name.c_str(), wanted, AT_SYMLINK_NOFOLLOW) == 0;
  };
  if (::geteuid() != 0) {
    // Only root could give back the capabilities that a new group clears.
    if (changes_owner(metadata, look()) &&
        attribute_value(reachable_path(parent, name), "security.capability", false)) {
      throw refusal();
    }
    set_mode(mode | S_IWUSR);  // the user's attributes need the right to write
  }
  const bool is_set = set_metadata(parent, name, metadata);
  // A new owner clears the set-id bits, and an access list sets those of the group.
  if (!set_mode(mode) || !is_set) {
    throw refusal();
  }
  if (const struct stat status = look();
      changes_owner(metadata, status) ||
      attributes_at(parent, name, status) != metadata.attributes) {
    throw refusal();
  }
}

}  // namespace envhost::guest
