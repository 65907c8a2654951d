// Keeps git from leaving a checkout half done where it can change only a part of the work tree.
//
// Git takes a file that it cannot replace for a warning: it writes the others, and moves HEAD and
// the index all the same. It has no hook that runs before that. Opening the rest of the work tree
// would undo the confinement, and rolling git back could overwrite what the user did meanwhile. So
// a script is mounted over the program. It asks git which files the command could write, and
// refuses if one of them is fixed. Git's calls of itself pass through the script too, which covers
// aliases, `pull` and `bisect`. The script is no boundary; the mounts are.
#pragma once

#include "confinement.hpp"

namespace envhost::local {

// Adds the script to a view whose mounts are sorted, unless git can change all files beneath `top`.
void guard_git(View& view, const std::string& top, const Writable& writable);

}  // namespace envhost::local
