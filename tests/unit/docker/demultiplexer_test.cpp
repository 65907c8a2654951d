// The Docker engine's stream framing comes off however the bytes are cut.
#include "engine/demultiplexer.hpp"

#include <boost/test/unit_test.hpp>
#include <functional>
#include <random>

namespace envhost::docker {
namespace {

std::string frame(char stream, const std::string& payload) {
  std::string header{stream, 0, 0, 0};
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    header += static_cast<char>(payload.size() >> shift);
  }
  return header + payload;
}

std::string unwrapped(const std::string& framed, bool keep_stderr,
                      const std::function<std::size_t()>& next_size) {
  Demultiplexer demultiplexer;
  std::string payloads;
  for (std::size_t at = 0; at < framed.size();) {
    std::string chunk = framed.substr(at, next_size());
    at += chunk.size();
    payloads.append(chunk, 0, demultiplexer.unwrap(chunk, keep_stderr));
  }
  return payloads;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(demultiplexer)

BOOST_AUTO_TEST_CASE(empty_frames_and_payloads_like_headers_survive_every_chunk_size) {
  const std::string inner = frame(2, "x");
  const std::string framed = frame(1, "") + frame(1, inner) + frame(2, "err") + frame(2, "") +
                             frame(3, "engine") + frame(1, "end");
  for (std::size_t size = 1; size <= framed.size(); ++size) {
    BOOST_TEST_INFO_SCOPE("chunks of " << size);
    BOOST_TEST(unwrapped(framed, false, [&] { return size; }) == inner + "end");
    BOOST_TEST(unwrapped(framed, true, [&] { return size; }) == inner + "errengineend");
  }
}

BOOST_AUTO_TEST_CASE(random_frames_survive_random_cuts) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    std::mt19937 random{seed};
    // From nothing to 128 KiB, with small sizes as likely as large ones.
    const auto any_size = [&] {
      const std::size_t bound = std::size_t{1} << (random() % 18);
      return random() % bound;
    };
    std::string framed;
    std::string output;
    std::string all;
    for (int count = 0; count < 20; ++count) {
      std::string payload(any_size(), '\0');
      std::ranges::generate(payload, [&] { return static_cast<char>(random()); });
      const bool is_output = random() % 2 == 0;
      framed += frame(is_output ? 1 : 2, payload);
      output += is_output ? payload : "";
      all += payload;
    }
    BOOST_TEST((unwrapped(framed, false, any_size) == output), "stdout, seed " << seed);
    BOOST_TEST((unwrapped(framed, true, any_size) == all), "both streams, seed " << seed);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::docker
