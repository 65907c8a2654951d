// A guest reached over the standard input and output of a program on the host's machine: the guest
// itself, or anything that leads to one.
#pragma once

#include <memory>

#include "link/child_process.hpp"
#include "link/transport.hpp"

namespace envhost::link {

// The spec's input and output are replaced by the stream.
std::unique_ptr<Transport> start_program(ChildSpec spec);

// A guest on this machine, which ends with its stream. It does not inherit a server's token.
std::unique_ptr<Transport> start_local_guest(const std::string& guest_dir);

}  // namespace envhost::link
