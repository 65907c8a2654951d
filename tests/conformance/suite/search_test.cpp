// Finding files by name and by content.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct Search : TestEnvironment {
  std::string found(std::string_view pattern, json::object arguments = {}) {
    arguments["pattern"] = pattern;
    return call("find_files", std::move(arguments)).joined("paths");
  }

  // Each match as path:line.
  std::string matched(std::string_view pattern, json::object arguments = {}) {
    arguments["pattern"] = pattern;
    std::string places;
    for (const Reply& match : call("search_files", std::move(arguments)).items("matches")) {
      places += places.empty() ? "" : " ";
      places += match.text("path") + ":" + std::to_string(match.number("line"));
    }
    return places;
  }
};

BOOST_FIXTURE_TEST_SUITE(search, Search)

BOOST_AUTO_TEST_CASE(globs_match_names_or_whole_paths) {
  sh("mkdir -p src/deep/er; touch a.c ab.c b.h c+.py é.c src/m.c src/m.h src/deep/er/n.c");
  BOOST_TEST(found("*.h") == "b.h src/m.h");
  BOOST_TEST(found("?.c") == "a.c src/deep/er/n.c src/m.c é.c");
  BOOST_TEST(found("[a-b].?") == "a.c b.h");
  BOOST_TEST(found("[!b].h") == "src/m.h");
  BOOST_TEST(found("c+.py") == "c+.py");
  BOOST_TEST(found("src/*.c") == "src/m.c");
  BOOST_TEST(found("src/**/*.{c,h}") == "src/deep/er/n.c src/m.c src/m.h");
  BOOST_TEST(found("**/er/*") == "src/deep/er/n.c");
  BOOST_TEST(found("*.c", {{"path", "src/deep"}}) == "src/deep/er/n.c");
  BOOST_TEST(found("*.rs") == "");
  BOOST_TEST(attempt("find_files", {{"pattern", "*"}, {"path", "missing"}}).code == "not_found");
}

BOOST_AUTO_TEST_CASE(ignore_rules_are_gits) {
  write(".gitignore",
        "# comment.x\n\n*.log.x\n!keep.log.x\n/top.x\nbuild/\n!build/back.x\ndoc/**/gen.x\n"
        "crlf.x\r\nspaces.x  \n\\#hash.x\nfolder.x/\n");
  sh("mkdir -p build sub/build doc/a/b .git; touch a.log.x keep.log.x top.x sub/top.x build/back.x "
     "sub/build/o.x doc/gen.x doc/a/b/gen.x sub/gen.x crlf.x spaces.x '#hash.x' folder.x .git/g.x");
  BOOST_TEST(found("*.x") == "folder.x keep.log.x sub/gen.x sub/top.x");
  BOOST_TEST(found("o.x", {{"includeIgnored", true}}) == "sub/build/o.x");
}

BOOST_AUTO_TEST_CASE(nested_rules_win_and_outer_ones_hold_from_a_subfolder) {
  write(".gitignore", "*.log\n/sub/anchored.txt\n");
  write("sub/.gitignore", "!wanted.log\n/local.txt\n");
  sh("mkdir sub/in z; for f in wanted.log sub/wanted.log sub/other.log sub/anchored.txt "
     "sub/local.txt sub/in/local.txt z/local.txt z/wanted.log; do echo needle > $f; done");
  BOOST_TEST(found("*.{log,txt}") == "sub/in/local.txt sub/wanted.log z/local.txt");
  BOOST_TEST(found("*.{log,txt}", {{"path", "sub"}}) == "sub/in/local.txt sub/wanted.log");
  call("change_directory", {{"path", "sub"}});
  BOOST_TEST(found("*.{log,txt}") == "in/local.txt wanted.log");
  BOOST_TEST(matched("needle") == "in/local.txt:1 wanted.log:1");
  BOOST_TEST(matched("needle", {{"includeIgnored", true}, {"glob", "*.log"}}) ==
             "other.log:1 wanted.log:1");
}

BOOST_AUTO_TEST_CASE(a_pattern_is_literal_unless_it_is_a_regex) {
  write("a.txt", "a.c\nabc\nABC\nÉté");
  write("d/b.md", "abc abc\r\n");
  BOOST_TEST(matched("a.c") == "a.txt:1");
  BOOST_TEST(matched("^a.c$", {{"regex", true}, {"glob", "*.txt"}}) == "a.txt:1 a.txt:2");
  BOOST_TEST(matched("abc", {{"ignoreCase", true}}) == "a.txt:2 a.txt:3 d/b.md:1");
  BOOST_TEST(matched("été", {{"ignoreCase", true}}) == "a.txt:4");
  BOOST_TEST(matched("abc", {{"path", "d"}}) == "d/b.md:1");
  BOOST_TEST(matched("abc", {{"path", "a.txt"}}) == "a.txt:2");
  BOOST_TEST(matched(R"(abc\sABC)", {{"regex", true}}) == "");
  BOOST_TEST(call("search_files", {{"pattern", "BC"}}).joined("matches", "text") == "ABC");
  BOOST_TEST(attempt("search_files", {{"pattern", "("}, {"regex", true}}).code ==
             "invalid_argument");
}

BOOST_AUTO_TEST_CASE(a_search_skips_binaries_git_and_special_files) {
  sh(R"(mkdir .git; echo needle > .git/f; printf 'needle\0' > binary; mkfifo fifo; ln -s . loop; )"
     R"(printf 'caf\351 needle\n' > latin; echo needle > .hidden)");
  BOOST_TEST(matched("needle") == ".hidden:1 latin:1");
}

BOOST_AUTO_TEST_CASE(of_a_very_long_line_comes_the_part_around_the_match) {
  write("f", "first\n" + std::string(3'000'000, 'x') + "needle" + std::string(100'000, 'y'));
  const Reply match = call("search_files", {{"pattern", "needle"}}).items("matches").at(0);
  BOOST_TEST(match.number("line") == 2);
  ENVHOST_TEST_CONTAINS(match.text("text"), "xneedley");
  BOOST_TEST(match.text("text").size() < 5000U);
}

BOOST_AUTO_TEST_CASE(results_come_in_pages) {
  sh(R"(for f in a b c; do printf 'x\nx\n' > $f; done)");
  BOOST_TEST(found("*", {{"offset", 1}, {"limit", 1}}) == "b");
  BOOST_TEST(matched("x", {{"offset", 1}, {"limit", 2}}) == "a:2 b:1");
  BOOST_TEST(call("find_files", {{"pattern", "*"}, {"limit", 2}}).flag("hasMore"));
  BOOST_TEST(!call("find_files", {{"pattern", "*"}, {"limit", 3}}).flag("hasMore"));
  BOOST_TEST(call("search_files", {{"pattern", "x"}, {"limit", 5}}).flag("hasMore"));
  BOOST_TEST(!call("search_files", {{"pattern", "x"}, {"limit", 6}}).flag("hasMore"));
}

BOOST_AUTO_TEST_CASE(ignore_rules_stop_at_a_submodule_and_take_no_dot_paths) {
  sh("mkdir sub; touch sub/.git sub/k.log a.log a.txt; printf '*.log\\n./a.txt\\n' > .gitignore");
  BOOST_TEST(call("find_files", {{"pattern", "*.{log,txt}"}}).joined("paths") == "a.txt sub/k.log");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
