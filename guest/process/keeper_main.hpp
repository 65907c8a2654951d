#pragma once

#include <sys/resource.h>

namespace envhost::guest {

// Serves orders on standard input. At its end, kills every descendant and exits.
[[noreturn]] void run_keeper(rlim_t open_files);

}  // namespace envhost::guest
