// A relay stands between a lasting guest and the host's connection to it. It keeps the guest's
// stream whole while that connection comes and goes, so calls in flight survive a break.
// wire/resumable_stream.hpp has the protocol.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::guest {

// Relays over this process's standard streams, for a platform that can connect to a running process
// again. Returns when the guest or the input has ended, or the host has been silent for minutes.
void relay_here(const Fd& guest);

// Leaves a relay of that name behind as a process of its own, for a platform on which each
// connection starts a new process.
void start_relay(const std::string& name, Fd guest);

// Hands this process's standard streams to the named relay. Returns an exit code once the relay has
// dropped them.
int resume_relay(const std::string& name);

}  // namespace envhost::guest
