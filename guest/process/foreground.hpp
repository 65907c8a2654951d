// Runs a program as a terminal's foreground job, as a shell does.
//
// The kernel ignores Ctrl-Z for a session's leader, since nobody could resume it. So this process
// leads the session, and tells the host when its child has stopped.
#pragma once

#include <span>

namespace envhost::guest {

// All signals must be blocked, and a null must follow `argv`. Returns the program's exit code.
int run_in_foreground(const char* host_socket, std::span<char*> argv);

}  // namespace envhost::guest
