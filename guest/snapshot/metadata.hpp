// Reads and sets the owners and extended attributes that checkpoints of a whole machine hold.
#pragma once

#include <sys/stat.h>

#include <envhost/path_metadata.hpp>

namespace envhost::guest {

// `name` may be an absolute path. No link is followed.
std::shared_ptr<const PathMetadata> metadata_at(int parent, const std::string& name,
                                                const struct stat& status);

// With an empty `name`, it acts on `parent` itself. Set the mode afterwards, since a new owner
// clears some of its bits. What takes a capability that the guest lacks is left as it is. Returns
// false after any other failure, and errno says why.
bool set_metadata(int parent, const std::string& name, const PathMetadata& metadata);

}  // namespace envhost::guest
