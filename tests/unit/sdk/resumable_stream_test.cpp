#include "wire/resumable_stream.hpp"

#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <random>
#include <vector>

namespace envhost::wire {
namespace {

constexpr auto with_gaps = ResumableStream::Input::with_gaps;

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
    const std::string_view packet = *request;
    const std::size_t split = below(packet.size());
    guest_read += relay_.receive(packet.substr(0, split));
    guest_read += relay_.receive(packet.substr(split));
    old_packets_.push_back(*request);
    if (!chance(3)) {  // or else the answer is lost
      requests_.erase(request);
    }
  }

  void print(bool is_harsh) {
    const std::string piece{relay_.output().substr(0, 1 + below(400))};
    relay_.mark_sent(piece.size());
    if (!is_cut_ && !(is_harsh && chance(30))) {
      host_read += host_.receive(piece);
    }
  }

  std::mt19937 random_;
  ResumableStream host_{with_gaps};
  ResumableStream relay_;
  std::vector<std::string> requests_;
  std::vector<std::string> old_packets_;
  bool is_cut_ = false;
};

// One end of a stream over carriers that lose nothing until they break.
struct CarrierEnd {
  ResumableStream stream;
  std::string written;
  std::string received;
  std::string under_way;  // on the carrier, towards the other end

  void put(std::size_t most = std::string::npos) {
    const std::string_view piece = stream.output().substr(0, most);
    under_way += piece;
    stream.mark_sent(piece.size());
  }

  void deliver_to(CarrierEnd& other, std::size_t most = std::string::npos) {
    other.received += other.stream.receive(std::string_view{under_way}.substr(0, most));
    under_way.erase(0, most);
  }
};

void exchange_all(std::array<CarrierEnd, 2>& ends) {
  while (ends[0].stream.has_news() || ends[1].stream.has_news() || !ends[0].under_way.empty() ||
         !ends[0].stream.output().empty() || !ends[1].stream.output().empty() ||
         !ends[1].under_way.empty()) {
    for (const std::size_t which : {0, 1}) {
      ends.at(which).put();
      ends.at(which).deliver_to(ends.at(1 - which));
    }
  }
}

BOOST_AUTO_TEST_SUITE(resumable_stream)

BOOST_AUTO_TEST_CASE(each_byte_and_the_end_arrive_once_wherever_carriers_break) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    std::array<CarrierEnd, 2> ends;
    for (int step = 0; step < 600; ++step) {
      const std::size_t which = random() % 2;
      CarrierEnd& end = ends.at(which);
      const std::size_t size = 1 + (random() % (random() % 2 == 0 ? 20 : 100'000));
      if (const auto action = random() % 20; action == 0) {
        for (CarrierEnd& each : ends) {
          each.under_way.clear();
          each.stream.begin_carrier();
        }
      } else if (action < 5) {
        const std::string bytes = std::to_string(step) + std::string(size / 4, 'x');
        end.written += bytes;
        end.stream.write(bytes);
      } else if (action < 12) {
        end.put(size);
      } else {
        end.deliver_to(ends.at(1 - which), size);
      }
    }
    BOOST_TEST(!ends[1].stream.other_has_ended());
    ends[0].stream.end();
    ends[1].stream.end();
    exchange_all(ends);
    BOOST_TEST((ends[0].received == ends[1].written), "seed " << seed);
    BOOST_TEST((ends[1].received == ends[0].written), "seed " << seed);
    BOOST_TEST((ends[0].stream.other_has_ended() && ends[1].stream.other_has_ended()));
  }
}

BOOST_AUTO_TEST_CASE(a_writer_has_no_room_beyond_the_window_until_that_is_confirmed) {
  std::array<CarrierEnd, 2> ends;
  ends[0].stream.write(std::string(stream_window + 1, 'x'));
  BOOST_TEST(!ends[0].stream.has_room());
  exchange_all(ends);
  BOOST_TEST(ends[0].stream.has_room());
  BOOST_TEST(ends[1].received.size() == stream_window + 1);
}

BOOST_AUTO_TEST_CASE(a_ping_is_answered_once) {
  ResumableStream host;
  ResumableStream relay;
  host.ping();
  relay.receive(host.next_packet());
  BOOST_REQUIRE(relay.has_news());
  host.receive(relay.next_packet());
  BOOST_TEST((!host.has_news() && !relay.has_news()));
}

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
  ResumableStream host;
  host.write("one ");
  host.write("two");
  BOOST_TEST(ResumableStream{}.receive(host.next_packet()) == "one two");
  BOOST_TEST(!host.has_news());
}

BOOST_AUTO_TEST_CASE(the_host_runs_at_most_a_window_ahead_of_a_stuck_packet) {
  ResumableStream host{with_gaps};
  ResumableStream relay;
  host.write(std::string(stream_window + max_packet_bytes, 'x'));
  const std::string stuck = host.next_packet();
  while (host.has_news()) {
    BOOST_TEST(relay.receive(host.next_packet()).empty());
  }
  BOOST_TEST(relay.receive(stuck).size() == stream_window);

  // The confirmation is lost too, and the host asks for it after a silence.
  relay.mark_sent(relay.output().size());
  BOOST_TEST(!host.has_news());
  host.note_silence();
  relay.receive(host.next_packet());
  while (!relay.output().empty()) {
    host.receive(relay.output());
    relay.mark_sent(relay.output().size());
  }
  BOOST_TEST(relay.receive(host.next_packet()).size() == max_packet_bytes);
}

BOOST_AUTO_TEST_CASE(silences_count_up_only_while_a_marker_is_due) {
  ResumableStream host{with_gaps};
  BOOST_TEST(host.note_silence() == 0);
  host.rewind();
  BOOST_TEST(host.note_silence() == 1);
  BOOST_TEST(host.note_silence() == 2);
  ResumableStream relay;
  relay.receive(host.next_packet());
  host.receive(relay.output());
  BOOST_TEST(host.note_silence() == 0);
}

BOOST_AUTO_TEST_CASE(the_relay_refuses_packets_that_break_the_rules) {
  std::string damaged = encode(Packet{.bytes = "rm -r build"});
  damaged.back() = '/';
  BOOST_CHECK_THROW(ResumableStream{}.receive(damaged), Error);
  BOOST_CHECK_THROW(ResumableStream{}.receive(encode(Packet{.ack = 1})), Error);

  const std::string bytes(max_packet_bytes, 'x');
  std::string far_ahead;
  for (std::uint64_t offset = 1; offset <= stream_window + 1; offset += bytes.size()) {
    far_ahead += encode(Packet{.offset = offset, .bytes = bytes});
  }
  BOOST_CHECK_THROW(ResumableStream{}.receive(far_ahead), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace envhost::wire
