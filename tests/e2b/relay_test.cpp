#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <random>
#include <vector>

#include "wire/relay_ends.hpp"

namespace envhost::wire {
namespace {

// Both ends, and between them a network that does its worst.
class BadNetwork {
 public:
  explicit BadNetwork(unsigned seed) : random_{seed} {}

  void step(bool is_harsh) {
    if (is_harsh && chance(4)) {
      host_.write(append_noise(host_wrote));
    }
    if (is_harsh && chance(4)) {
      relay_.write(append_noise(guest_wrote));
    }
    if (requests_.size() < 4 && (host_.has_news() || chance(20))) {
      requests_.push_back(host_.next_packet());
    }
    deliver_a_request();
    print(is_harsh);
    if (is_harsh && chance(40)) {
      is_cut_ = true;
    } else if (is_cut_ && chance(4)) {
      is_cut_ = false;
      host_.rewind();
    } else if (!is_cut_ && relay_.output().empty() && chance(30)) {
      host_.note_silence();
    }
  }

  // Output that is lost with nothing after it shows only once more comes.
  void write_last_word() { relay_.write(append_noise(guest_wrote)); }

  std::string host_wrote;
  std::string guest_read;
  std::string guest_wrote;
  std::string host_read;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool chance(std::size_t one_in) { return below(one_in) == 0; }

  std::string append_noise(std::string& all) {
    std::string bytes(1 + below(200), '\0');
    for (char& byte : bytes) {
      byte = static_cast<char>(random_());
    }
    all += bytes;
    return bytes;
  }

  void deliver_a_request() {
    if (!old_packets_.empty() && chance(10)) {
      guest_read += relay_.receive(old_packets_[below(old_packets_.size())]);
    }
    if (requests_.empty() || chance(2)) {
      return;
    }
    const auto request = requests_.begin() + static_cast<std::ptrdiff_t>(below(requests_.size()));
    const std::string_view packet = request->packet;
    const std::size_t split = below(packet.size());
    guest_read += relay_.receive(packet.substr(0, split));
    guest_read += relay_.receive(packet.substr(split));
    old_packets_.push_back(request->packet);
    if (!chance(3)) {  // or else the answer is lost
      host_.delivered(*request);
      requests_.erase(request);
    }
  }

  void print(bool is_harsh) {
    const std::string piece{relay_.output().substr(0, 1 + below(400))};
    relay_.printed(piece.size());
    if (!is_cut_ && !(is_harsh && chance(30))) {
      host_read += host_.receive(piece);
    }
  }

  std::mt19937 random_;
  HostEnd host_;
  RelayEnd relay_;
  std::vector<HostEnd::Outgoing> requests_;
  std::vector<std::string> old_packets_;
  bool is_cut_ = false;
};

BOOST_AUTO_TEST_SUITE(relay)

BOOST_AUTO_TEST_CASE(every_byte_arrives_once_despite_repeats_reordering_gaps_and_cuts) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    BadNetwork network{seed};
    for (int step = 0; step < 500; ++step) {
      network.step(/*is_harsh=*/true);
    }
    network.write_last_word();
    for (int step = 0; step < 1000; ++step) {
      network.step(/*is_harsh=*/false);
    }
    BOOST_TEST((network.guest_read == network.host_wrote), "to the guest, with seed " << seed);
    BOOST_TEST((network.host_read == network.guest_wrote), "to the host, with seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(frames_written_together_leave_in_one_packet) {
  HostEnd host;
  host.write("one ");
  host.write("two");
  BOOST_TEST(RelayEnd{}.receive(host.next_packet().packet) == "one two");
  BOOST_TEST(!host.has_news());
}

BOOST_AUTO_TEST_CASE(the_host_runs_at_most_a_window_ahead_of_a_stuck_packet) {
  HostEnd host;
  RelayEnd relay;
  host.write(std::string(relay_window + max_packet_bytes, 'x'));
  const HostEnd::Outgoing stuck = host.next_packet();
  while (host.has_news()) {
    const HostEnd::Outgoing later = host.next_packet();
    BOOST_TEST(relay.receive(later.packet).empty());
    host.delivered(later);
  }
  BOOST_TEST(relay.receive(stuck.packet).size() == relay_window);
  host.delivered(stuck);
  BOOST_TEST(host.has_news());
}

BOOST_AUTO_TEST_CASE(a_full_relay_has_room_again_after_the_hosts_own_ack) {
  HostEnd host;
  RelayEnd relay;
  relay.write(std::string(relay_window, 'x'));
  while (!relay.output().empty()) {
    host.receive(relay.output());
    relay.printed(relay.output().size());
  }
  BOOST_TEST(!relay.has_room());
  BOOST_REQUIRE(host.has_news());
  relay.receive(host.next_packet().packet);
  BOOST_TEST(relay.has_room());
}

BOOST_AUTO_TEST_CASE(silences_count_up_only_while_a_marker_is_due) {
  HostEnd host;
  BOOST_TEST(host.note_silence() == 0);
  host.rewind();
  BOOST_TEST(host.note_silence() == 1);
  BOOST_TEST(host.note_silence() == 2);
  RelayEnd relay;
  relay.receive(host.next_packet().packet);
  host.receive(relay.output());
  BOOST_TEST(host.note_silence() == 0);
}

BOOST_AUTO_TEST_CASE(the_relay_refuses_packets_that_break_the_rules) {
  std::string damaged = encode(Packet{.bytes = "rm -r build"});
  damaged.back() = '/';
  BOOST_CHECK_THROW(RelayEnd{}.receive(damaged), Error);
  BOOST_CHECK_THROW(RelayEnd{}.receive(encode(Packet{.ack = 1})), Error);

  const std::string bytes(max_packet_bytes, 'x');
  std::string far_ahead;
  for (std::uint64_t offset = 1; offset <= relay_window + 1; offset += bytes.size()) {
    far_ahead += encode(Packet{.offset = offset, .bytes = bytes});
  }
  BOOST_CHECK_THROW(RelayEnd{}.receive(far_ahead), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace envhost::wire
