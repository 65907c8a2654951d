// Guard mounts keep a container's commands away from protected files and from envhost's state.
//
// The workspace is mounted writable, yet holds files that the host later runs or trusts, such as
// .git/hooks. Each is covered by a read-only bind mount of itself, and the state folder by an empty
// folder. Mounts are fixed at creation, so a guard that is missing later only causes a warning.
#pragma once

#include "container/provider.hpp"

namespace envhost::docker {

struct Mount {
  std::string source;  // a host path; empty unless this is a bind mount
  std::string target;
  bool read_only = false;
};

std::vector<Mount> mounts_of(const Container& container);

// The protected files as absolute paths. There are none with protect_files = false.
std::vector<std::string> protected_files(const BackendContext& context);

// The guards that a container with `mounts` still needs, to protect `files` and hide the state.
std::vector<Mount> guards_for(const Setup& setup, const std::vector<Mount>& mounts,
                              const std::vector<std::string>& files);

// The value of label::guards.
std::string guards_label(const std::vector<Mount>& guards);

// Returns a guard's source that has gone or become a link. The container must then not be started,
// since the engine resolves each source again at every start, and follows links.
std::optional<std::string> broken_guard(const Container& container);

// Logs a warning that lists the read-only `guards`, if there are any.
void warn_of_missing(const Setup& setup, const std::vector<Mount>& guards,
                     const std::string& location, const std::string& remedy);

}  // namespace envhost::docker
