// The files in a workspace that the user's own programs later run or obey, and the mounts that keep
// a sandbox's commands from changing them.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::link {

struct Protection {
  std::string path;  // from the workspace, free of links
  // False for a folder above a protected path. Mounting that on itself keeps it from being moved.
  bool is_read_only = false;
  Fd handle;  // O_PATH: a command may swap what the path leads to before it is mounted
};

// .git's hooks and settings and envhost's settings file, as absolute paths. None for a server's
// own copy of a workspace, where nobody runs anything.
std::vector<std::string> usual_protected_files(const Setup& setup);

// The same for one git folder. `own` is the folder with the HEAD of the work tree at `top`.
std::vector<std::string> protected_files_of_git(const std::string& git, const std::string& own,
                                                const std::string& top);

// Returns the mounts, parents first, for the absolute `paths` that exist in the workspace. A path
// through a link is left out, with a warning, since a command may have planted the link.
std::vector<Protection> protections_for(const Setup& setup, const std::vector<std::string>& paths);

// Runs a command through `run`. Git may exit with 0 after it failed to write a protected file, so
// the result then gets a note that says what did not happen, and why.
Result explain_protection(const Call& call, const std::function<Result(const Call&)>& run);

}  // namespace envhost::link
