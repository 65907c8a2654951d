// A guest reached over the standard input and output of a program on the host's machine: the guest
// itself, or anything that leads to one.
#pragma once

#include <memory>

#include "link/child_process.hpp"
#include "link/transport.hpp"

namespace envhost::link {

// The stream replaces the spec's input and output, and with `with_errors` its stderr too.
std::unique_ptr<Transport> start_program(ChildSpec spec, bool with_errors = false);

// Returns the path of this machine's guest program. Throws if the program is missing.
std::string local_guest_program(const std::string& guest_dir);

// A guest on this machine, which ends with its stream.
std::unique_ptr<Transport> start_local_guest(const std::string& guest_dir);

}  // namespace envhost::link
