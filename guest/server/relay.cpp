#include "guest/server/relay.hpp"

#include "guest/server/rendezvous.hpp"
#include "wire/polling.hpp"
#include "wire/resumable_stream.hpp"

namespace envhost::guest {
namespace {

// A host sends something at least every 30 s. Each limit is longer than the time for which the host
// tries to reconnect.
constexpr std::int64_t silence_seconds_here = 300;
constexpr std::int64_t silence_seconds_detached = 200;
constexpr std::int64_t tick_ms = 20'000;

class Relay {
 public:
  // New carriers arrive at `listener`. If `listener` is -1, the relay ends with its first carrier.
  Relay(const Fd& guest, int listener) : guest_{guest}, listener_{listener} {
    set_nonblocking(guest.get());
  }

  void use(HandedStream carrier) {
    carrier_ = std::move(carrier);
    set_nonblocking(carrier_.input.get());
    set_nonblocking(carrier_.output.get());
    stream_.begin_carrier();
  }

  void run(std::int64_t limit_seconds) {
    PausableTimeout silence{limit_seconds};
    while (!is_over()) {
      std::array fds{
          wire::poll_if(for_guest_.size() < wire::stream_window, carrier_.input.get(), POLLIN),
          wire::poll_if(guest_lives_ && stream_.has_room(), guest_.get(), POLLIN),
          wire::poll_if(!for_guest_.empty(), guest_.get(), POLLOUT),
          wire::poll_if(!stream_.output().empty(), carrier_.output.get(), POLLOUT),
          pollfd{listener_, POLLIN, 0}};
      if (!silence.poll(fds)) {
        return;
      }
      if (fds[0].revents != 0) {
        read_carrier();
        silence.renew();
      }
      if (fds[1].revents != 0) {
        read_guest();
      }
      write_both();
      if (auto carrier = fds[4].revents != 0 ? accept_stream(listener_) : std::nullopt) {
        use(std::move(*carrier));
      }
      if (Clock::now() >= next_tick_) {
        next_tick_ = after_ms(tick_ms);
        // On a slow carrier, the host's ping may wait behind an upload for longer than it allows.
        if (listener_ >= 0) {
          stream_.ping();
        }
        stream_.shrink();
        for_guest_.shrink_to_fit();
      }
    }
  }

 private:
  [[nodiscard]] bool is_over() const {
    return stream_.has_sent_end() || (stream_.other_has_ended() && for_guest_.empty()) ||
           (!carrier_.input && listener_ < 0);
  }

  void read_carrier() {
    if (const auto bytes = wire::read_ready(carrier_.input.get(), buffer_)) {
      for_guest_ += stream_.receive(*bytes);
    } else {
      carrier_ = {};
    }
  }

  void read_guest() {
    if (const auto bytes = wire::read_ready(guest_.get(), buffer_)) {
      stream_.write(*bytes);
    } else {
      guest_lives_ = false;
      stream_.end();
    }
  }

  void write_both() {
    if (!for_guest_.empty()) {
      for_guest_.erase(0, wire::write_some(guest_.get(), for_guest_).value_or(for_guest_.size()));
    }
    if (carrier_.output && !stream_.output().empty()) {
      if (const auto count = wire::write_some(carrier_.output.get(), stream_.output())) {
        stream_.mark_sent(*count);
      } else {
        carrier_ = {};
      }
    }
  }

  const Fd& guest_;
  int listener_;
  HandedStream carrier_;
  wire::ResumableStream stream_;
  std::string for_guest_;
  std::array<char, 64 * limits::kib> buffer_{};
  bool guest_lives_ = true;
  Deadline next_tick_;
};

}  // namespace

void relay_here(const Fd& guest) {
  Relay relay{guest, -1};
  relay.use({.input = Fd{STDIN_FILENO}, .output = Fd{STDOUT_FILENO}});
  relay.run(silence_seconds_here);
}

void start_relay(const std::string& name, Fd guest) {
  const Fd listener = listen_as(name);
  if (!listener) {
    throw system_failure("cannot start a relay");
  }
  start_detached([&] {
    Relay{guest, listener.get()}.run(silence_seconds_detached);
    ::_exit(0);
  });
  guest.reset();
}

int resume_relay(const std::string& name) {
  const Fd relay = connect_to_ours(name);
  return relay && hand_over(relay, {}) ? 0 : wire::exit_no_relay;
}

}  // namespace envhost::guest
