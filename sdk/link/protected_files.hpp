// The files in a workspace that the user's own programs later run or obey, and the mounts that keep
// a sandbox's commands from changing them.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::link {

struct Protection {
  std::string path;  // from the workspace, free of links
  // Otherwise it is a folder above such a path. Mounted on itself, it cannot be moved aside.
  bool is_read_only = false;
  Fd handle;  // O_PATH: a command may swap what the path leads to before it is mounted
};

// .git's hooks and settings and envhost's settings file, as absolute paths. None for a server's
// own copy of a workspace, where nobody runs anything.
std::vector<std::string> usual_protected_files(const Setup& setup);

// For those of the absolute `paths` that lie in the workspace and exist, parents first. One that is
// reached through a link is left out, with a warning: a command may have planted the link.
std::vector<Protection> protections_for(const Setup& setup, const std::vector<std::string>& paths);

}  // namespace envhost::link
