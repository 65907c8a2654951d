// Carries a guest stream over this process's standard input and output, in a form that survives
// the loss of whatever connects those to the host. wire/relay_ends.hpp has the protocol.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::guest {

// Returns when the guest or the input has ended, or the host has been silent for minutes.
void relay(const Fd& guest);

}  // namespace envhost::guest
