#include "guest/server/bridge.hpp"

#include "guest/server/rendezvous.hpp"
#include "wire/bridge_end.hpp"
#include "wire/polling.hpp"

namespace envhost::guest {
namespace {

using wire::wish;

// The host notices a silent carrier after three beats, and then tries for a new one.
constexpr int most_silent_beats = 4 + wire::bridge_outage_ms / wire::bridge_beat_ms;

class Bridge {
 public:
  Bridge(const Fd& listener, const Fd& guest) : listener_{listener}, guest_{guest} {
    set_nonblocking(guest.get());
  }

  void run() {
    Deadline next_beat = after_ms(wire::bridge_beat_ms);
    while (!end_.has_said_end() && !(end_.other_has_ended() && for_guest_.empty()) &&
           silent_beats_ <= most_silent_beats) {
      std::array fds{wish(for_guest_.size() < wire::bridge_window, carrier_.input.get(), POLLIN),
                     wish(guest_lives_ && end_.has_room(), guest_.get(), POLLIN),
                     wish(!for_guest_.empty(), guest_.get(), POLLOUT),
                     wish(!end_.output().empty(), carrier_.output.get(), POLLOUT),
                     wish(true, listener_.get(), POLLIN)};
      poll_until(fds, next_beat);
      if (fds[0].revents != 0) {
        read_carrier();
      }
      if (fds[1].revents != 0) {
        read_guest();
      }
      write_both();
      if (fds[4].revents != 0) {
        take_carrier();
      }
      if (Clock::now() >= next_beat) {
        next_beat = after_ms(wire::bridge_beat_ms);
        end_.beat();
        ++silent_beats_;
      }
    }
  }

 private:
  void read_carrier() {
    if (const auto bytes = wire::read_ready(carrier_.input.get(), buffer_)) {
      end_.receive(*bytes, for_guest_);
      silent_beats_ = 0;
    } else {
      carrier_ = {};
    }
  }

  void read_guest() {
    if (const auto bytes = wire::read_ready(guest_.get(), buffer_)) {
      end_.write(*bytes);
    } else {
      guest_lives_ = false;
      end_.end();
    }
  }

  void write_both() {
    if (!for_guest_.empty()) {
      for_guest_.erase(0, wire::write_some(guest_.get(), for_guest_).value_or(for_guest_.size()));
    }
    if (carrier_.output && !end_.output().empty()) {
      if (const auto count = wire::write_some(carrier_.output.get(), end_.output())) {
        end_.sent(*count);
      } else {
        carrier_ = {};
      }
    }
  }

  void take_carrier() {
    if (std::optional<HandedStream> stream = accept_stream(listener_.get())) {
      carrier_ = std::move(*stream);
      set_nonblocking(carrier_.input.get());
      set_nonblocking(carrier_.output.get());
      end_.begin_carrier();
    }
  }

  const Fd& listener_;
  const Fd& guest_;
  HandedStream carrier_;
  wire::BridgeEnd end_;
  std::string for_guest_;
  std::array<char, 64 * limits::kib> buffer_{};
  bool guest_lives_ = true;
  int silent_beats_ = 0;
};

}  // namespace

void open_bridge(const std::string& name, Fd guest) {
  const Fd listener = listen_as(name);
  if (!listener) {
    throw system_failure("cannot open a bridge");
  }
  start_detached([&] {
    Bridge{listener, guest}.run();
    ::_exit(0);
  });
  guest.reset();
}

int resume_bridge(const std::string& name) {
  const Fd bridge = connect_to_ours(name);
  return bridge && hand_over(bridge, {}) ? 0 : wire::exit_no_bridge;
}

}  // namespace envhost::guest
