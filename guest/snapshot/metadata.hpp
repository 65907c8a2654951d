// Reads and sets the owners and extended attributes that checkpoints hold.
#pragma once

#include <sys/stat.h>

#include <envhost/path_metadata.hpp>

namespace envhost::guest {

// `name` may be an absolute path. No link is followed.
std::shared_ptr<const PathMetadata> metadata_at(int parent, const std::string& name,
                                                const struct stat& status);

struct Owner {
  uid_t uid = 0;
  gid_t gid = 0;

  static Owner of(const struct stat& status) { return {status.st_uid, status.st_gid}; }
  bool operator==(const Owner&) const = default;
};

// The attributes of a path, in the form that PathMetadata has.
std::string attributes_at(int parent, const std::string& name, const struct stat& status);

// Whether they have an access list that was read in a user namespace which lacked one of its ids.
bool lack_an_id(const std::string& attributes);

// What a checkpoint of a workspace carries of a path. Null if `restorer`, by making the path anew
// in its folder, would bring all of it back.
std::shared_ptr<const PathMetadata> carried_metadata(const struct stat& status,
                                                     std::string attributes, Owner folder,
                                                     Owner restorer);

// The workspace's own folder has no folder above it, so it always names its owner. Never null.
std::shared_ptr<const PathMetadata> carried_metadata_of_top(const std::string& path,
                                                            const struct stat& status);

// With an empty `name`, it acts on `parent` itself. Set the mode afterwards, since a new owner
// clears some of its bits. What takes a capability or an id that the guest lacks is left as it is.
// Only a path that `is_new` then gets its access list without the named entries. Returns false
// after any other failure, and errno says why.
bool set_metadata(int parent, const std::string& name, const PathMetadata& metadata,
                  bool is_new = false);

// Whether it has a set-id bit, or gives the group more than others.
bool relies_on_owner(mode_t mode);

// What is safe of `mode` for a path that was made, and may not have got the `wanted` owner. A
// set-id bit does not pass to another owner. Nor do the rights of a group that a sandbox cannot
// name.
mode_t mode_for_owner(const struct stat& made, Owner wanted, mode_t mode);

// What is safe of `mode` after set_metadata(). It is less where that had to leave out an entry of
// the access list that held a user or group back.
mode_t mode_for_list(int parent, const std::string& name, const PathMetadata& metadata,
                     mode_t mode);

// Sets the metadata of a path that stays, which keeps `mode`. Throws unless all of it was set, and
// names the path as `shown`.
void change_metadata(int parent, const std::string& name, const PathMetadata& metadata, mode_t mode,
                     const std::string& shown);

}  // namespace envhost::guest
