// How streams reach a guest that outlives them, in a container or sandbox.
//
// The backend starts `envhost-guest attach` there. That process hands its standard input and output
// to the lasting guest and then only waits, so no byte passes through it. They meet at an abstract
// socket, which needs no writable folder, and each checks that the other is its own user.
#pragma once

#include <envhost/fd.hpp>
#include <functional>

namespace envhost::guest {

// Each returns a closed Fd on failure: when the name is taken, when nobody listens under the name,
// and when the peer is not this user's process.
Fd listen_as(const std::string& name);
Fd connect_to_ours(const std::string& name);
Fd accept_ours(int listener);

// Runs `work`, which must not return, in a child process. The child closes this process's standard
// streams, because a backend waits for their end to see a command or a guest end.
void start_detached(const std::function<void()>& work);

// Connects to the host's socket and sends the token. Returns a closed Fd on failure.
Fd connect_to_host(const std::string& path, const std::string& token);

// Hands over `direct` if it is open, and returns at once. Otherwise hands over the standard
// streams, and returns when the receiver has dropped them. Returns false if the receiver took
// nothing.
bool hand_over(const Fd& receiver, const Fd& direct);

// Hands a stream to the guest of that name. If there is no such guest, a child process becomes the
// guest by calling `become_guest` with the listening socket.
void attach(const std::string& name, Fd direct, const std::function<void(Fd)>& become_guest);

struct HandedStream {
  Fd input;
  Fd output;
  Fd attacher;  // closing it lets the `attach` process end
};

// Returns nothing if the peer is not this user's process, or hands over no stream.
std::optional<HandedStream> accept_stream(int listener);

// A time limit that stands still while the machine is paused. A plain deadline would have passed
// when the machine resumes, before the host has had a chance to reconnect.
class PausableTimeout {
 public:
  explicit PausableTimeout(std::int64_t seconds) : whole_{std::chrono::seconds{seconds}} {}

  void renew() { left_ = whole_; }

  // False once the time is used up.
  bool poll(std::span<pollfd> fds) {
    // A pause costs at most one step.
    const Clock::duration step = whole_ / 10;
    while (left_ > Clock::duration::zero()) {
      const Clock::time_point start = Clock::now();
      const bool ready = poll_until(fds, start + step);
      left_ -= std::min(Clock::now() - start, step);
      if (ready) {
        return true;
      }
    }
    return false;
  }

 private:
  Clock::duration whole_;
  Clock::duration left_ = whole_;
};

}  // namespace envhost::guest
