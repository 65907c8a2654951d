// How streams reach a guest that outlives them, in a container or sandbox.
//
// The backend starts `envhost-guest attach` there. That process hands its standard input and output
// to the lasting guest and then only waits, so no byte passes through it. They meet at an abstract
// socket, which needs no writable folder, and each checks that the other is its own user.
#pragma once

#include <envhost/fd.hpp>
#include <functional>

namespace envhost::guest {

// Each gives a descriptor that is not open if the name is taken, unknown, or the caller not ours.
Fd listen_as(const std::string& name);
Fd connect_to_ours(const std::string& name);
Fd accept_ours(int listener);

// Runs `work`, which must not return, in a child process. That holds none of this one's standard
// streams, whose end is how a backend sees a command or a guest end.
void start_detached(const std::function<void()>& work);

// Connects to the host's own socket and says the token there. Not open if that cannot be done.
Fd call_host(const std::string& path, const std::string& token);

// Hands over `direct` if it is open, and returns. Otherwise it hands over the standard streams, and
// returns when the taker has dropped them. False if it did not take them.
bool hand_over(const Fd& taker, const Fd& direct);

// Hands a stream to the guest of that name. If there is none, a child process becomes it, by
// calling `become_guest` with the listening socket.
void attach(const std::string& name, Fd direct, const std::function<void(Fd)>& become_guest);

struct HandedStream {
  Fd input;
  Fd output;
  Fd attacher;  // closing it lets that process end
};

// Empty if the caller was not one of ours.
std::optional<HandedStream> accept_stream(int listener);

}  // namespace envhost::guest
