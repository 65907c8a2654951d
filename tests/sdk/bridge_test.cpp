#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <random>

#include "wire/bridge_end.hpp"

namespace envhost::wire {
namespace {

struct Side {
  BridgeEnd end;
  std::string written;
  std::string received;
  std::string under_way;  // on the carrier, towards the other side
};

std::string record(std::uint32_t size, std::uint64_t count) {
  std::string bytes(12, '\0');
  std::memcpy(bytes.data(), &size, 4);
  std::memcpy(&bytes[4], &count, 8);
  return bytes;
}

void put(Side& side, std::size_t most) {
  const std::string_view piece = side.end.output().substr(0, most);
  side.under_way += piece;
  side.end.sent(piece.size());
}

void deliver(Side& from, Side& to, std::size_t most) {
  to.end.receive(std::string_view{from.under_way}.substr(0, most), to.received);
  from.under_way.erase(0, most);
}

void cut(std::array<Side, 2>& sides) {
  for (Side& side : sides) {
    side.under_way.clear();
    side.end.begin_carrier();
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(bridge)

BOOST_AUTO_TEST_CASE(each_byte_arrives_once_wherever_carriers_break) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    std::array<Side, 2> sides;
    cut(sides);
    for (int step = 0; step < 600; ++step) {
      const std::size_t which = random() % 2;
      Side& side = sides.at(which);
      const std::size_t size = 1 + (random() % (random() % 2 == 0 ? 20 : 100'000));
      const auto action = random() % 20;
      if (action == 0) {
        cut(sides);
      } else if (action < 5 && side.end.has_room()) {
        const std::string bytes = std::to_string(step) + std::string(size, 'x');
        side.written += bytes;
        side.end.write(bytes);
      } else if (action < 12) {
        put(side, size);
      } else {
        deliver(side, sides.at(1 - which), size);
      }
    }
    sides[0].end.end();
    sides[1].end.end();
    for (int round = 0; round < 200; ++round) {
      put(sides.at(round % 2), std::string::npos);
      deliver(sides.at(round % 2), sides.at(1 - (round % 2)), std::string::npos);
    }
    BOOST_TEST((sides[0].received == sides[1].written), "seed " << seed);
    BOOST_TEST((sides[1].received == sides[0].written), "seed " << seed);
    BOOST_TEST((sides[0].end.other_has_ended() && sides[1].end.other_has_ended()));
  }
}

BOOST_AUTO_TEST_CASE(a_stream_in_one_direction_is_confirmed_and_so_never_stalls) {
  std::array<Side, 2> sides;
  cut(sides);
  for (int round = 0; round < 100; ++round) {
    BOOST_REQUIRE(sides[0].end.has_room());
    sides[0].end.write(std::string(bridge_window / 20, 'x'));
    for (const std::size_t which : {0, 1}) {
      put(sides.at(which), std::string::npos);
      deliver(sides.at(which), sides.at(1 - which), std::string::npos);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_writer_has_no_room_beyond_the_window_until_that_is_confirmed) {
  std::array<Side, 2> sides;
  cut(sides);
  sides[0].end.write(std::string(bridge_window, 'x'));
  BOOST_TEST(!sides[0].end.has_room());
  for (int round = 0; round < 1000 && !sides[0].end.has_room(); ++round) {
    for (const std::size_t which : {0, 1}) {
      put(sides.at(which), std::string::npos);
      deliver(sides.at(which), sides.at(1 - which), std::string::npos);
    }
  }
  BOOST_TEST(sides[0].end.has_room());
}

BOOST_AUTO_TEST_CASE(a_false_count_or_size_ends_the_stream) {
  for (const std::string& bytes : {record(0, 1), record(1U << 30U, 0)}) {
    Side side;
    side.end.begin_carrier();
    BOOST_CHECK_THROW(side.end.receive(bytes, side.received), Error);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::wire
