// The watch that a plugin's idle streams share.
#include "link/stream_watch.hpp"

#include <atomic>
#include <boost/test/unit_test.hpp>
#include <envhost/fd.hpp>
#include <filesystem>
#include <list>
#include <thread>

using namespace envhost;

namespace {

bool is_soon_raised(const Flag& flag) { return wait_for(flag.fd(), POLLIN, after_ms(30'000)); }

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator{folder}, {});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(stream_watch)

BOOST_AUTO_TEST_CASE(more_streams_take_no_more_threads_or_descriptors) {
  const std::array<Flag, 50> streams;
  std::list<link::StreamWatch> watches;
  const Flag first;
  watches.emplace_back(first.fd(), [] {}).arm();
  const std::ptrdiff_t threads = entries_in("/proc/self/task");
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  for (const Flag& stream : streams) {
    watches.emplace_back(stream.fd(), [] {}).arm();
  }
  BOOST_TEST(entries_in("/proc/self/task") <= threads);
  BOOST_TEST(entries_in("/proc/self/fd") == descriptors);
}

BOOST_AUTO_TEST_CASE(handlers_that_block_delay_no_other_stream) {
  const std::array<Flag, 4> streams;
  const Flag entered;
  const Flag released;
  std::list<link::StreamWatch> watches;
  const auto block = [&] {
    entered.raise();
    wait_for(released.fd(), POLLIN);
  };
  for (const Flag& stream : streams) {
    watches.emplace_back(stream.fd(), block).arm();
    stream.raise();
    BOOST_TEST(is_soon_raised(entered));
    entered.lower();
  }
  released.raise();
}

BOOST_AUTO_TEST_CASE(its_end_waits_for_its_running_handler) {
  const Flag other_stream;
  const link::StreamWatch other{other_stream.fd(), [] {}};
  const Flag stream;
  const Flag entered;
  std::atomic<bool> finished{false};
  {
    const link::StreamWatch watch{stream.fd(), [&] {
                                    entered.raise();
                                    std::this_thread::sleep_for(std::chrono::milliseconds{50});
                                    finished = true;
                                  }};
    watch.arm();
    stream.raise();
    BOOST_TEST(is_soon_raised(entered));
  }
  BOOST_TEST(finished.load());
}

BOOST_AUTO_TEST_SUITE_END()
