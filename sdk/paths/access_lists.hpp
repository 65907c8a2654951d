// POSIX access lists, which the kernel keeps as extended attributes.
#pragma once

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include <cstring>
#include <string>

namespace envhost {

inline constexpr const char* access_list = "system.posix_acl_access";
inline constexpr const char* default_access_list = "system.posix_acl_default";

inline bool is_access_list(const std::string& attribute) {
  return attribute == access_list || attribute == default_access_list;
}

// A new file or folder inherits its folder's default list. In a copy, that would let in users whom
// the original shut out. Returns whether there was a list.
inline bool drop_inherited_lists(int fd) {
  bool had_one = false;
  if (::flistxattr(fd, nullptr, 0) > 0) {
    for (const char* list : {access_list, default_access_list}) {
      had_one = (::fgetxattr(fd, list, nullptr, 0) > 0 && ::fremovexattr(fd, list) == 0) || had_one;
    }
  }
  return had_one;
}

// The list without its entries for named users and groups. A user namespace shows an id that it
// lacks as undefined, and with `only_undefined` just those entries go.
inline std::string without_named_entries(const std::string& list, bool only_undefined) {
  std::string rest = list.substr(0, sizeof(posix_acl_xattr_header));
  posix_acl_xattr_entry entry{};
  for (std::size_t at = rest.size(); at + sizeof entry <= list.size(); at += sizeof entry) {
    std::memcpy(&entry, &list[at], sizeof entry);
    const bool is_named = le16toh(entry.e_tag) == ACL_USER || le16toh(entry.e_tag) == ACL_GROUP;
    if (!is_named || (only_undefined && entry.e_id != static_cast<__le32>(ACL_UNDEFINED_ID))) {
      rest.append(list, at, sizeof entry);
    }
  }
  return rest;
}

}  // namespace envhost
