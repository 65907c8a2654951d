#include <boost/test/unit_test.hpp>
#include <random>

#include "guest/files/text_codec.hpp"
#include "guest/files/text_edit.hpp"
#include "guest/process/output_buffers.hpp"
#include "paths/glob.hpp"

using namespace envhost;
using namespace envhost::guest;
using paths::GlobSet;

namespace {

std::string after_edit(const char* text, const Edit& edit) {
  EditedText edited{text, /*is_in_known_encoding=*/true};
  edited.apply(edit);
  return edited.text();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(guest_text)

BOOST_AUTO_TEST_CASE(an_edit_takes_the_line_endings_of_the_place_it_changes) {
  const auto edit = [](const char* text, const char* search, const char* replace) {
    return after_edit(text, {search, replace, true});
  };
  BOOST_TEST(edit("x\r\nx\nx", "x", "1\n2") == "1\r\n2\r\n1\n2\n1\n2");
  BOOST_TEST(edit("a\r\nb", "b", "b\nc") == "a\r\nb\r\nc");
  BOOST_TEST(edit("a\r\nb\r\n", "\nb", "") == "a\r\n");
  BOOST_TEST(edit("a\r\nb\r\n", "a\n", "") == "b\r\n");
  BOOST_TEST(edit("a\r\nb\r\n", "\r\n", "\n") == "a\nb\n");
  BOOST_TEST(edit("a\nb\n", "a\r\nb", "c") == "c\n");
}

BOOST_AUTO_TEST_CASE(overlapping_matches_are_ambiguous) {
  BOOST_CHECK_EXCEPTION(after_edit("aaa", {"aa", "b"}), Error,
                        [](const Error& error) { return error.code() == Code::ambiguous_match; });
}

BOOST_AUTO_TEST_CASE(a_failed_search_points_at_the_line_that_differs) {
  BOOST_CHECK_EXCEPTION(
      after_edit("def f():\n\treturn total\n", {"def f():\n    return total", ""}), Error,
      [](const Error& error) {
        return std::string{error.what()}.find("line 2") != std::string::npos;
      });
}

BOOST_AUTO_TEST_CASE(bytes_that_decode_come_back_unchanged) {
  std::mt19937 random{4};
  const Call call;
  const TextCodec codec{call, {}};
  int decoded = 0;
  for (int round = 0; round < 600; ++round) {
    std::string bytes = std::array{"", "\xFF\xFE", "\xFE\xFF"}.at(round % 3);
    for (std::size_t left = random() % 12; left > 0; --left) {
      bytes += static_cast<char>(random());
    }
    const TextEncoding encoding{mark_at_start_of(bytes)};
    if (const Conversion text = codec.decode(bytes, encoding); !text.failed_at) {
      BOOST_TEST(codec.encode(text.bytes, encoding) == bytes);
      ++decoded;
    }
  }
  BOOST_TEST((decoded > 300 && decoded < 600));
}

BOOST_AUTO_TEST_CASE(globs_follow_git) {
  for (const auto& [pattern, path, expected] :
       std::vector<std::tuple<const char*, const char*, bool>>{{"*.c", "a/b/c.c", true},
                                                               {"/*.c", "a/c.c", false},
                                                               {"a/*.c", "a/b/c.c", false},
                                                               {"a/**/c.c", "a/c.c", true},
                                                               {"a/**/c.c", "a/b/b/c.c", true},
                                                               {"**/b/c", "b/b/b/c", true},
                                                               {"a/**", "a", false},
                                                               {"a/", "a/b", true},
                                                               {"!*.c", "a/b.c", false},
                                                               {"!*.c", "a/b.h", true},
                                                               {"a/**", "a/b/c", true},
                                                               {"./a/?.[ch]", "a/x.h", true},
                                                               {"*.{c,{h,hpp}}", "x.hpp", true},
                                                               {"\\{a,b\\}", "{a,b}", true}}) {
    BOOST_TEST(GlobSet{pattern}.matches(path) == expected, pattern << " on " << path);
  }
  std::string explosive;
  for (int choice = 0; choice < 30; ++choice) {
    explosive += "{a,b}";
  }
  BOOST_CHECK_THROW(GlobSet{explosive}, Error);
}

BOOST_AUTO_TEST_CASE(capture_keeps_the_true_start_and_end) {
  std::mt19937 random{5};
  for (int round = 0; round < 300; ++round) {
    const std::size_t limit = 2 * (1 + (random() % 20));
    OutputCapture capture{limit, nullptr};
    std::string all;
    for (std::size_t writes = random() % 12; writes > 0; --writes) {
      const std::string bytes(random() % 15, static_cast<char>('a' + writes));
      capture.write(Channel::data, bytes);
      all += bytes;
    }
    ExecuteCommand::Result result;
    capture.fill(result, Encoding::text);
    BOOST_TEST(result.truncated == (all.size() > limit));
    if (result.truncated) {
      all.replace(limit / 2, all.size() - limit,
                  "\n[... " + std::to_string(all.size() - limit) + " bytes left out ...]\n");
    }
    BOOST_TEST(result.out == all);
  }
}

BOOST_AUTO_TEST_CASE(the_output_log_reads_across_its_seam) {
  OutputLog log;
  log.append(std::string(OutputLog::capacity - 2, '.'));
  log.append("abcd");
  BOOST_TEST(log.begin() == 2U);
  BOOST_TEST(log.read(log.end() - 5, 5) == ".abcd");
}

BOOST_AUTO_TEST_SUITE_END()
