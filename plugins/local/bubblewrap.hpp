// Starts the guest under bubblewrap: once, so that a command pays nothing for its confinement.
#pragma once

#include "link/transport.hpp"
#include "view.hpp"

namespace envhost::local {

// Throws, saying how to get it, if it is not installed.
std::string find_bubblewrap(const Setup& setup);

// Throws, saying why, if the system does not allow it.
std::unique_ptr<link::Transport> start_confined_guest(const Setup& setup,
                                                      const Confinement& confinement,
                                                      const View& view, int cancel_fd);

}  // namespace envhost::local
