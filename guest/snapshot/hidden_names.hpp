// fuse-overlayfs shows a write to a file of the image under all of its names, but copies only one
// name up. The others can lie in folders that still look pristine, where no scan would find them.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>

namespace envhost::guest {

// Copies up each folder at or beneath that absolute path that has a name for one of the inodes.
// Returns whether there was one.
bool uncover_names(const std::string& folder, const std::set<ino_t>& inodes);

}  // namespace envhost::guest
