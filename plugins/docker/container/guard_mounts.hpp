// Mounts that keep a container's commands from the protected files and from envhost's state.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

struct Mount {
  std::string source;  // empty unless it is a path of the host's
  std::string target;
  bool read_only = false;
};

std::vector<Mount> mounts_of(const Container& container);

// Absolute paths. None with protect_files = false.
std::vector<std::string> protected_files(const Surroundings& around);

// What a container with these mounts still needs, so that `files` cannot be changed and the state
// folder cannot be seen.
std::vector<Mount> guards_for(const Setup& setup, const std::vector<Mount>& mounts,
                              const std::vector<std::string>& files);

// The value of label::guards.
std::string guards_label(const std::vector<Mount>& guards);

// The engine looks a mount's source up again at each start, and follows links. This is a guard's
// source that has since gone or become one, so that the container must not be started.
std::optional<std::string> broken_guard(const Container& container);

// Does nothing if there are none.
void warn_of_missing(const Setup& setup, const std::vector<Mount>& guards, const std::string& place,
                     const std::string& remedy);

}  // namespace envhost::docker
