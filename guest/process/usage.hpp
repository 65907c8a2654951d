// Reads a container's control group, of version 1 or 2.
#pragma once

#include <cstdint>

namespace envhost::guest {

// How many of the container's processes the kernel has killed for memory.
std::int64_t out_of_memory_kills();

}  // namespace envhost::guest
