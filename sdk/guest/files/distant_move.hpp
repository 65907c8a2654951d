#pragma once

#include <envhost/call.hpp>

#include "guest/files/path_walk.hpp"

namespace envhost::guest {

// What rename cannot do: copies the tree, puts the copy in place, and only then deletes the first.
void move_across_file_systems(const Location& from, const Location& to, const Call& call);

}  // namespace envhost::guest
