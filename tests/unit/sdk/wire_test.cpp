#include <boost/test/unit_test.hpp>
#include <envhost/base64.hpp>
#include <envhost/utf8.hpp>
#include <random>

#include "wire/frame.hpp"

using namespace envhost;

namespace {

std::string random_bytes(std::mt19937& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(random());
  }
  return bytes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(wire_format)

BOOST_AUTO_TEST_CASE(frames_survive_any_chunking) {
  std::mt19937 random{1};
  std::vector<std::string> sent;
  std::string stream;
  for (const std::size_t size :
       {0UL, 1UL, 9UL, 20'000UL, wire::max_payload, 3UL, wire::max_payload}) {
    sent.push_back(random_bytes(random, size));
    wire::encode({wire::Type::data, 7, sent.back()}, stream);
  }
  for (const std::size_t largest_chunk : {1UL, 13UL, 5000UL, 1'000'000UL}) {
    wire::Decoder decoder;
    std::vector<std::string> received;
    for (std::string_view rest = stream; !rest.empty();) {
      const std::span<char> space = decoder.space();
      BOOST_REQUIRE(!space.empty());
      const std::size_t count =
          rest.copy(space.data(), std::min(space.size(), 1 + (random() % largest_chunk)));
      rest.remove_prefix(count);
      decoder.fill(count);
      while (const auto frame = decoder.next()) {
        received.emplace_back(frame->payload);
      }
    }
    BOOST_TEST((received == sent));
  }
}

BOOST_AUTO_TEST_CASE(text_is_the_same_however_its_bytes_are_split) {
  std::mt19937 random{2};
  const std::array<std::string_view, 8> pieces{"a",    "é",        "≤",        "😀",
                                               "\xFF", "\xE2\x89", "\xED\xA0", "\x80"};
  for (int round = 0; round < 300; ++round) {
    std::string bytes;
    for (int piece = 0; piece < 8; ++piece) {
      bytes += pieces.at(random() % pieces.size());
    }
    utf8::Decoder decoder;
    std::string streamed;
    for (const char byte : bytes) {
      streamed += decoder.feed({&byte, 1});
    }
    streamed += decoder.finish();
    utf8::repair(bytes);
    BOOST_TEST(streamed == bytes);
    BOOST_TEST(utf8::is_valid(bytes));
  }
}

BOOST_AUTO_TEST_CASE(base64_round_trips_and_refuses_other_text) {
  std::mt19937 random{3};
  for (std::size_t size = 0; size < 10; ++size) {
    const std::string bytes = random_bytes(random, size);
    BOOST_TEST(base64::decode(base64::encode(bytes)) == bytes);
  }
  BOOST_TEST(base64::decode("aGVs\r\nbG8") == "hello");
  for (const char* wrong : {"aGVs*bG8=", "aGVsb", "aA==aA==", "é"}) {
    BOOST_CHECK_THROW(base64::decode(wrong), Error);
  }
}

BOOST_AUTO_TEST_SUITE_END()
