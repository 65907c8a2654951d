// A resumable stream's two ends. They are fed the input as it is, and then joined by a network and
// by carriers whose faults the input lists.
#include "wire/resumable_stream.hpp"

#include "harness.hpp"

namespace envhost::fuzz {
namespace {

constexpr auto with_gaps = wire::ResumableStream::Input::with_gaps;

std::string packets_in(std::string_view bytes, Cut cut) {
  std::string encoded_again;
  wire::PacketReader reader;
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      reader.feed(pieces.next());
      while (const std::optional<wire::Packet> packet = reader.next()) {
        encoded_again += encode(*packet);
      }
    }
  } catch (const Error&) {
    require(bytes.starts_with(encoded_again), "packets encode to their own bytes");
    return encoded_again + "refused";
  }
  return encoded_again;
}

// Chance seldom gets a checksum right, so each four bytes become a packet that has one.
void send_any_packets(std::string_view numbers) {
  wire::ResumableStream host{with_gaps};
  wire::ResumableStream relay;
  relay.write(numbers);
  try {
    for (; numbers.size() >= 4; numbers.remove_prefix(4)) {
      const auto at = [&](std::size_t index) { return static_cast<unsigned char>(numbers[index]); };
      const std::string packet = encode(wire::Packet{
          .offset = at(0), .ack = at(1), .epoch = at(2), .bytes = numbers.substr(0, at(3) % 8)});
      host.receive(packet);
      relay.mark_sent(relay.output().size());
      relay.receive(packet);
    }
  } catch (const Error& error) {
    require(error.code() == Code::unavailable, "a broken rule ends the stream");
  }
}

class Network {
 public:
  // The low three bits say what happens, and the rest to how much or to which.
  void step(unsigned char order) {
    const std::size_t amount = order >> 3U;
    switch (order & 7U) {
      case 0:
        return host_.write(more(to_guest_, amount));
      case 1:
        return relay_.write(more(to_host_, amount));
      case 2:
        return under_way_.push_back(host_.next_packet());
      case 3:
        return deliver(amount / 2, amount % 2 == 0);
      case 4:
        return print(1 + 3 * amount);
      case 5:
        return relay_.mark_sent(std::min(relay_.output().size(), 1 + 3 * amount));  // lost
      case 6:
        return amount % 2 == 0 ? host_.rewind() : void(host_.note_silence());
      default:
        if (!delivered_.empty()) {  // a late copy
          at_guest_ += relay_.receive(delivered_[amount % delivered_.size()]);
        }
    }
  }

  void require_recovery() {
    // The loss of a whole last packet shows only with the next one.
    relay_.write(more(to_host_, 0));
    for (int round = 0; round < 4; ++round) {
      while (!under_way_.empty() || host_.has_news()) {
        if (under_way_.empty()) {
          under_way_.push_back(host_.next_packet());
        }
        deliver(0, true);
      }
      while (!relay_.output().empty()) {
        print(limits::mib);
      }
      host_.note_silence();
    }
    require(at_guest_ == to_guest_ && at_host_ == to_host_, "every byte arrives once, in order");
  }

 private:
  static std::string more(std::string& written, std::size_t amount) {
    const std::string bytes = std::to_string(written.size()) + std::string(amount, filler);
    written += bytes;
    return bytes;
  }

  void deliver(std::size_t which, bool is_confirmed) {
    if (under_way_.empty()) {
      return;
    }
    const auto outgoing = under_way_.begin() + which % under_way_.size();
    at_guest_ += relay_.receive(*outgoing);
    if (is_confirmed) {
      delivered_.push_back(*outgoing);
      under_way_.erase(outgoing);
    }
  }

  void print(std::size_t most) {
    const std::string_view bytes = relay_.output().substr(0, most);
    at_host_ += host_.receive(bytes);
    relay_.mark_sent(bytes.size());
  }

  wire::ResumableStream host_{with_gaps};
  wire::ResumableStream relay_;
  std::vector<std::string> under_way_;
  std::vector<std::string> delivered_;
  std::string to_guest_, at_guest_, to_host_, at_host_;
};

// Each order is one side's write, send or read, or a break of the carrier between the two.
void break_carriers(std::string_view orders) {
  std::array<wire::ResumableStream, 2> ends;
  std::array<std::string, 2> written;
  std::array<std::string, 2> on_carrier;
  std::array<std::string, 2> arrived;
  const auto send = [&](std::size_t side, std::size_t most) {
    const std::string_view bytes = ends[side].output().substr(0, most);
    on_carrier[side] += bytes;
    ends[side].mark_sent(bytes.size());
  };
  const auto deliver = [&](std::size_t side, std::size_t most) {
    arrived[side] += ends[1 - side].receive(std::string_view{on_carrier[side]}.substr(0, most));
    on_carrier[side].erase(0, most);
  };
  for (const unsigned char order : orders) {
    const std::size_t side = order & 1U;
    const std::size_t amount = 1 + (5 * (order >> 4U));
    if (const unsigned action = order >> 1U & 7U; action == 0) {
      const std::string bytes = std::to_string(written[side].size()) + std::string(amount, filler);
      written[side] += bytes;
      ends[side].write(bytes);
    } else if (action <= 2) {
      send(side, amount);
    } else if (action <= 5) {
      deliver(side, amount);
    } else if (action == 6) {
      ends[side].ping();
    } else {
      on_carrier = {};
      ends[0].begin_carrier();
      ends[1].begin_carrier();
    }
  }
  ends[0].end();
  for (std::size_t round = 0; round < 8; ++round) {
    send(round % 2, std::string::npos);
    deliver(round % 2, std::string::npos);
  }
  require(arrived == written, "every byte arrives once over carriers that break");
  require(ends[1].other_has_ended() && !ends[0].other_has_ended(), "the end arrives");
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, packets_in);
  const std::string packet = encode(wire::Packet{.bytes = input.substr(0, wire::max_packet_bytes)});
  require(packets_in(packet, Cut::often) == packet, "what is encoded decodes");

  const std::string_view orders = input.substr(0, 256);
  send_any_packets(orders);
  break_carriers(orders);
  Network network;
  for (const char order : orders) {
    network.step(static_cast<unsigned char>(order));
  }
  network.require_recovery();
}

}  // namespace envhost::fuzz
