// The relay's two ends: fed the input as it is, and joined by a network whose faults it lists.
#include "harness.hpp"
#include "wire/relay_ends.hpp"

namespace envhost::fuzz {
namespace {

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
  wire::HostEnd host;
  wire::RelayEnd relay;
  relay.write(numbers);
  try {
    for (; numbers.size() >= 4; numbers.remove_prefix(4)) {
      const auto at = [&](std::size_t index) { return static_cast<unsigned char>(numbers[index]); };
      const std::string packet = encode(wire::Packet{
          .offset = at(0), .ack = at(1), .epoch = at(2), .bytes = numbers.substr(0, at(3) % 8)});
      host.receive(packet);
      relay.printed(relay.output().size());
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
        return relay_.printed(std::min(relay_.output().size(), 1 + 3 * amount));  // lost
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
    at_guest_ += relay_.receive(outgoing->packet);
    if (is_confirmed) {
      host_.delivered(*outgoing);
      delivered_.push_back(outgoing->packet);
      under_way_.erase(outgoing);
    }
  }

  void print(std::size_t most) {
    const std::string_view bytes = relay_.output().substr(0, most);
    at_host_ += host_.receive(bytes);
    relay_.printed(bytes.size());
  }

  wire::HostEnd host_;
  wire::RelayEnd relay_;
  std::vector<wire::HostEnd::Outgoing> under_way_;
  std::vector<std::string> delivered_;
  std::string to_guest_, at_guest_, to_host_, at_host_;
};

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, packets_in);
  const std::string packet = encode(wire::Packet{.bytes = input.substr(0, wire::max_packet_bytes)});
  require(packets_in(packet, Cut::often) == packet, "what is encoded decodes");

  const std::string_view orders = input.substr(0, 256);
  send_any_packets(orders);
  Network network;
  for (const char order : orders) {
    network.step(static_cast<unsigned char>(order));
  }
  network.require_recovery();
}

}  // namespace envhost::fuzz
