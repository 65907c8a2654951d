// Keeps a guest stream whole while the host's connections to it come and go, so that calls in
// flight survive them. wire/bridge_end.hpp has the protocol.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::guest {

// Leaves a process behind that holds `guest`. It ends with either end of the stream, or when the
// host has been silent for longer than it would try to come back.
void open_bridge(const std::string& name, Fd guest);

// Makes the standard streams that bridge's carrier. Returns an exit code once it has dropped them.
int resume_bridge(const std::string& name);

}  // namespace envhost::guest
