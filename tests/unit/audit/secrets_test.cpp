#include "redaction/secrets.hpp"

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <random>

namespace envhost::audit {
namespace {

using Values = std::vector<std::string>;

// With two letters, secrets often overlap each other and themselves.
struct Example {
  explicit Example(unsigned seed) : random{seed} {
    for (unsigned count = 0; count <= seed % 3; ++count) {
      values.push_back(letters(4 + (random() % 3)));
    }
    text = letters(random() % 4) + values.front() + letters(random() % 5);
  }

  std::string letters(std::size_t count) {
    std::string made;
    while (made.size() < count) {
      made += random() % 2 == 0 ? 'x' : 'y';
    }
    return made;
  }

  // The rule, written the slow way.
  [[nodiscard]] std::string expected() const {
    std::string out;
    std::size_t hidden_until = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const bool was_hidden = at < hidden_until;
      for (const std::string& value : values) {
        if (text.substr(at).starts_with(value)) {
          hidden_until = std::max(hidden_until, at + value.size());
        }
      }
      if (!was_hidden) {
        out += at < hidden_until ? std::string{Secrets::mark} : text.substr(at, 1);
      }
    }
    return out;
  }

  std::mt19937 random;
  Values values;
  std::string text;
};

BOOST_AUTO_TEST_SUITE(secrets)

BOOST_AUTO_TEST_CASE(a_stream_is_redacted_alike_under_every_split) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Example example{seed};
    const Secrets secrets{example.values};
    const std::string expected = example.expected();
    BOOST_TEST_REQUIRE(secrets.redacted(example.text) == expected, "seed " << seed);
    for (unsigned splits = 0; splits < 1U << (example.text.size() - 1); ++splits) {
      StreamRedactor stream{secrets};
      std::string out;
      std::string chunk;
      for (std::size_t at = 0; at < example.text.size(); ++at) {
        chunk += example.text[at];
        if (((splits >> at) & 1U) != 0) {
          out += stream.feed(chunk);
          chunk.clear();
        }
      }
      out += stream.feed(chunk);
      out += stream.finish();
      if (out != expected) {
        BOOST_FAIL("seed " << seed << ", splits " << splits << ": " << out << " != " << expected);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(only_a_possible_start_is_held_back) {
  const Secrets secrets{Values{"hunter2"}};
  StreamRedactor stream{secrets};
  BOOST_TEST(stream.feed("a hun") == "a ");
  BOOST_TEST(stream.feed("ch, ") == "hunch, ");
  BOOST_TEST(stream.feed("hunter2") == "[redacted]");
  BOOST_TEST(stream.feed(" hunter") == " ");
  BOOST_TEST(stream.finish() == "hunter");
}

BOOST_AUTO_TEST_CASE(no_part_shows_on_either_side_of_a_cut) {
  const std::string secret = "0123456789";
  const Secrets secrets{Values{secret}};
  for (std::size_t cut = 1; cut < secret.size(); ++cut) {
    BOOST_TEST(secrets.redacted("<" + secret.substr(0, cut), {.end = true}) == "<[redacted]");
    BOOST_TEST(secrets.redacted(secret.substr(cut) + ">", {.start = true}) == "[redacted]>");
  }
  BOOST_TEST(secrets.redacted("456", {.start = true, .end = true}) == "[redacted]");
  BOOST_TEST(secrets.redacted("<456>", {.start = true, .end = true}) == "<456>");
  BOOST_TEST(secrets.redacted("789 012") == "789 012");
}

BOOST_AUTO_TEST_CASE(a_secret_of_several_lines_is_known_on_a_terminal) {
  const Secrets secrets{Values{"one\ntwo"}};
  BOOST_TEST(secrets.redacted("one\ntwo one\r\ntwo") == "[redacted] [redacted]");
}

BOOST_AUTO_TEST_CASE(values_beyond_the_limits_are_refused) {
  BOOST_CHECK_THROW(Secrets(Values{"abc"}), Error);
  BOOST_CHECK_THROW(Secrets(Values{std::string(Secrets::most_bytes + 1, 'a')}), Error);
  BOOST_CHECK_THROW(Secrets(Values(Secrets::most_values + 1, "abcd")), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace envhost::audit
