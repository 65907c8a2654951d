// Joins a TCP socket of the host's to a connection inside an environment.
#pragma once

#include <envhost/call.hpp>
#include <functional>

namespace envhost::link {

using Caller = std::function<void(const Call&)>;

// Both return once each side has closed. If the connection breaks they throw, and its sockets are
// reset when they are closed.

// Makes `call`, an operation like connect_port, with the socket for its byte streams.
void relay_through_call(int socket, Call call, const Caller& caller);
// Moves the bytes within the kernel.
void relay_between(int one, int other, int cancel_fd);

}  // namespace envhost::link
