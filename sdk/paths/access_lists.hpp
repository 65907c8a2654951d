// POSIX access lists, which the kernel keeps as extended attributes.
#pragma once

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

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

inline std::vector<posix_acl_xattr_entry> entries_of_list(std::string_view list) {
  list.remove_prefix(std::min(list.size(), sizeof(posix_acl_xattr_header)));
  std::vector<posix_acl_xattr_entry> entries(list.size() / sizeof(posix_acl_xattr_entry));
  list.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof entries[0]);
  return entries;
}

inline bool names_someone(const posix_acl_xattr_entry& entry) {
  return le16toh(entry.e_tag) == ACL_USER || le16toh(entry.e_tag) == ACL_GROUP;
}

// A user namespace shows an id that it lacks as undefined.
inline bool lacks_its_id(const posix_acl_xattr_entry& entry) {
  return names_someone(entry) && entry.e_id == static_cast<__le32>(ACL_UNDEFINED_ID);
}

// The rights that every entry with one of these tags gives, as the last three bits of a mode.
inline mode_t common_rights(std::string_view list, int tags) {
  const std::vector<posix_acl_xattr_entry> entries = entries_of_list(list);
  const bool has_tag = std::ranges::any_of(
      entries, [&](const auto& entry) { return (le16toh(entry.e_tag) & tags) != 0; });
  mode_t rights = S_IRWXO;
  for (const posix_acl_xattr_entry& entry : entries) {
    if (has_tag && (le16toh(entry.e_tag) & (tags | ACL_MASK)) != 0) {
      rights &= le16toh(entry.e_perm);
    }
  }
  return rights;
}

// Once their entries are gone, named users and groups count as others. So others may get no more
// than each of them had.
inline mode_t mode_without_named_entries(std::string_view list, mode_t mode) {
  return mode & (~mode_t{S_IRWXO} | common_rights(list, ACL_USER | ACL_GROUP));
}

// The list without its entries for named users and groups. It gives nobody more than before.
inline std::string without_named_entries(const std::string& list) {
  std::string rest = list.substr(0, sizeof(posix_acl_xattr_header));
  for (posix_acl_xattr_entry entry : entries_of_list(list)) {
    if (le16toh(entry.e_tag) == ACL_OTHER) {
      entry.e_perm = htole16(mode_without_named_entries(list, le16toh(entry.e_perm)));
    } else if (le16toh(entry.e_tag) == ACL_GROUP_OBJ) {
      // A named user may be in the file's group.
      entry.e_perm &= htole16(common_rights(list, ACL_USER));
    }
    if (!names_someone(entry)) {
      rest.append(reinterpret_cast<const char*>(&entry), sizeof entry);
    }
  }
  return rest;
}

// Whether both give the same rights, as far as their ids can be told. With `but_for_mode`, the
// entries that chmod sets do not count.
inline bool give_the_same(std::string_view one, std::string_view other, bool but_for_mode) {
  return std::ranges::equal(
      entries_of_list(one), entries_of_list(other), [&](const auto& left, const auto& right) {
        const bool counts =
            !but_for_mode || names_someone(left) || le16toh(left.e_tag) == ACL_GROUP_OBJ;
        return left.e_tag == right.e_tag && (!counts || left.e_perm == right.e_perm) &&
               (left.e_id == right.e_id || lacks_its_id(left) || lacks_its_id(right));
      });
}

// What is left of `mode` when a path is made in a folder with this default list.
inline mode_t inherited_mode(std::string_view list, mode_t mode) {
  std::map<int, mode_t> rights;
  for (const posix_acl_xattr_entry& entry : entries_of_list(list)) {
    rights[le16toh(entry.e_tag)] = le16toh(entry.e_perm);
  }
  const mode_t of_group = rights[rights.contains(ACL_MASK) ? ACL_MASK : ACL_GROUP_OBJ];
  return mode &
         (~mode_t{ACCESSPERMS} | rights[ACL_USER_OBJ] << 6U | of_group << 3U | rights[ACL_OTHER]);
}

}  // namespace envhost
