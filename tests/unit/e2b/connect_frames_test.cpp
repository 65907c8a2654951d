#include "cloud/connect_frames.hpp"

#include <boost/test/unit_test.hpp>
#include <random>
#include <vector>

namespace envhost::e2b {
namespace {

using namespace std::string_literals;

BOOST_AUTO_TEST_SUITE(connect_frames)

BOOST_AUTO_TEST_CASE(a_frame_is_a_flag_a_big_endian_size_and_text) {
  BOOST_TEST(encode({false, "{}"}) == "\0\0\0\0\2{}"s);
  BOOST_TEST(encode({true, std::string(258, ' ')}).starts_with("\2\0\0\1\2"s));
}

BOOST_AUTO_TEST_CASE(frames_are_the_same_wherever_the_stream_is_split) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random{seed};
    std::vector<std::pair<bool, std::string>> sent;
    std::string stream;
    for (int count = 0; count < 20; ++count) {
      const std::size_t size = random() % 300;
      sent.emplace_back(count == 19, std::string(size, static_cast<char>(random())));
      stream += encode({sent.back().first, sent.back().second});
    }
    ConnectDecoder decoder;
    std::vector<std::pair<bool, std::string>> got;
    while (!stream.empty()) {
      const std::size_t size = random() % 200;
      decoder.feed(stream.substr(0, size));
      stream.erase(0, size);
      while (const std::optional<ConnectFrame> frame = decoder.next()) {
        got.emplace_back(frame->is_last, frame->text);
      }
    }
    BOOST_TEST((got == sent), "with seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(a_web_page_a_compressed_frame_and_a_huge_one_are_refused) {
  for (const std::string& bytes : {"<html>"s, "\1\0\0\0\0"s, "\0\1\0\0\1"s}) {
    ConnectDecoder decoder;
    decoder.feed(bytes);
    BOOST_CHECK_THROW(decoder.next(), Error);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace envhost::e2b
