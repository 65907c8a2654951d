// Guard mounts for a Compose service, whose container only Compose can make.
#pragma once

#include "container/guard_mounts.hpp"

namespace envhost::docker {

// Those that Compose read to make it, in order. `root` is where Compose ran.
std::vector<std::string> compose_files_of(const Container& container,
                                          const std::filesystem::path& root);

std::vector<Mount> missing_guards(const Surroundings& around, const Container& container,
                                  const std::filesystem::path& root);

// Returns the path of a Compose file that adds the guards to the container's service.
std::string write_override(const Setup& setup, const Container& container,
                           const std::vector<Mount>& guards);

}  // namespace envhost::docker
