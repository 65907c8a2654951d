// Reading, writing and editing one file.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

using namespace std::string_literals;

struct Files : TestEnvironment {
  Reply edit(std::string_view path, std::string_view search, std::string_view replace) {
    return attempt("edit_file", {{"path", path}, {"search", search}, {"replace", replace}});
  }

  // What an edit makes of a file with those bytes.
  std::string edited(std::string bytes, std::string_view search, std::string_view replace) {
    write("f", std::move(bytes));
    BOOST_TEST(edit("f", search, replace).number("replacements") == 1);
    return read("f");
  }

  static std::string utf16(std::u16string_view text, bool little_endian) {
    std::string bytes;
    for (const char16_t unit : u"\uFEFF" + std::u16string{text}) {
      bytes += static_cast<char>(little_endian ? unit : unit >> 8);
      bytes += static_cast<char>(little_endian ? unit >> 8 : unit);
    }
    return bytes;
  }
};

BOOST_FIXTURE_TEST_SUITE(files, Files)

BOOST_AUTO_TEST_CASE(random_bytes_come_back_the_same_also_on_a_tmpfs) {
  TestEnvironment in_memory{{.workspace_parent = workspaces_in_memory()}};
  for (TestEnvironment* place : std::initializer_list<TestEnvironment*>{this, &in_memory}) {
    for (const std::size_t size : {0, 200 * 1024, 50 * 1024 * 1024}) {
      const std::string bytes = random_bytes(size);
      place->write("data", bytes);
      BOOST_TEST((place->read("data") == bytes), size << " bytes come back the same");
    }
  }
}

BOOST_AUTO_TEST_CASE(base64_carries_exact_bytes_both_ways) {
  const std::string bytes = random_bytes(200 * 1024);
  write("a", bytes);
  const Reply encoded = call("read_file", {{"path", "a"}, {"encoding", "base64"}});
  BOOST_TEST(!encoded.flag("lossy"));
  const Reply written = call(
      "write_file", {{"path", "b"}, {"content", encoded.text("content")}, {"encoding", "base64"}});
  BOOST_TEST(written.number("size") == 200 * 1024);
  BOOST_TEST(
      attempt("write_file", {{"path", "b"}, {"content", "!"}, {"encoding", "base64"}}).code ==
      "invalid_argument");
  BOOST_TEST((read("b") == bytes));
}

BOOST_AUTO_TEST_CASE(a_stream_cut_halfway_leaves_the_old_file_whole) {
  write("f", "old");
  for (const auto& [path, mode] : {std::pair{"f", "overwrite"}, {"f", "append"}, {"g", "create"}}) {
    const auto cut = [pieces = 0]() mutable {
      return ++pieces < 40 ? std::string(65536, 'n') : throw std::runtime_error{"the line broke"};
    };
    const json::object arguments{{"path", path}, {"content", ""}, {"mode", mode}};
    BOOST_TEST(attempt("write_file", arguments, {.input = cut}).code != "ok");
    BOOST_TEST((read("f") == "old"), "the file is whole after a cut " << mode);
  }
  wait_until("no leftovers", [&] { return sh("ls -A") == "f\n"; });
}

BOOST_AUTO_TEST_CASE(writes_overwrite_append_or_create) {
  const auto put = [&](const char* path, const char* content, const char* mode) {
    return attempt("write_file", {{"path", path}, {"content", content}, {"mode", mode}});
  };
  const Reply made = put("a/b/≤ 'x'", "é\r\n", "create");
  BOOST_TEST(made.text("path") == "a/b/≤ 'x'");
  BOOST_TEST(made.number("size") == 4);
  BOOST_TEST(put("f", "one", "append").number("size") == 3);
  BOOST_TEST(put("f", "two", "append").number("size") == 3);
  BOOST_TEST(put("f", "three", "create").code == "already_exists");
  BOOST_TEST(sh("cat a/b/* f") == "é\r\nonetwo");
  call("write_file", {{"path", "f"}, {"content", "x"}}, {.input = from("y")});
  BOOST_TEST(read("f") == "xy");
  BOOST_TEST(put("a", "", "overwrite").code == "is_directory");
  BOOST_TEST(put("f/g", "", "overwrite").code == "not_directory");
}

BOOST_AUTO_TEST_CASE(a_written_file_is_like_one_that_a_command_made) {
  write("new/a.sh", "#!/bin/sh\necho ran\n");
  sh("mkdir other; touch other/b");
  BOOST_TEST(sh("stat -c '%u %g %a' new new/a.sh") == sh("stat -c '%u %g %a' other other/b"));
  BOOST_TEST(sh("chmod +x new/a.sh && new/a.sh") == "ran\n");
}

BOOST_AUTO_TEST_CASE(reads_pick_lines_or_bytes) {
  write("f", "one\ntwo\r\nthree\nfour");
  const Reply lines = call("read_file", {{"path", "f"}, {"lineOffset", 1}, {"lineCount", 2}});
  BOOST_TEST(lines.text("content") == "two\r\nthree\n");
  BOOST_TEST(lines.number("size") == 19);
  BOOST_TEST(lines.flag("hasMore"));
  BOOST_TEST(lines.number("nextLineOffset") == 3);
  const Reply last = call("read_file", {{"path", "f"}, {"byteOffset", 15}});
  BOOST_TEST(last.text("content") == "four");
  BOOST_TEST(!last.flag("hasMore"));
  BOOST_TEST(call("read_file", {{"path", "f"}, {"maxBytes", 12}}).text("content") ==
             "one\ntwo\r\n");
  BOOST_TEST(call("read_file", {{"path", "f"}, {"lineOffset", 99}}).text("content") == "");
  std::string raw;
  call("read_file", {{"path", "f"}, {"raw", true}, {"byteOffset", 2}, {"maxBytes", 4}},
       {.output = into(raw)});
  BOOST_TEST(raw == "e\ntw");
}

BOOST_AUTO_TEST_CASE(pages_add_up_to_the_file_in_any_encoding) {
  const std::string text = "a\nb\n≤≤≤≤≤≤≤≤≤≤≤≤😀\nshort\nend";
  for (const std::string& bytes : {text, utf16(u"a\nb\n≤≤≤≤≤≤≤≤≤≤≤≤😀\nshort\nend", true)}) {
    write("f", bytes);
    std::string whole;
    json::object next{{"path", "f"}, {"maxBytes", 10}};
    wait_until("the last page", [&] {
      const Reply page = call("read_file", next);
      whole += page.text("content");
      const bool by_line = page.has("nextLineOffset");
      next["lineOffset"] = by_line ? page.number("nextLineOffset") : 0;
      next["byteOffset"] = !by_line && page.flag("hasMore") ? page.number("nextByteOffset") : 0;
      return !page.flag("hasMore");
    });
    BOOST_TEST(whole == text);
  }
}

BOOST_AUTO_TEST_CASE(lines_come_from_deep_in_a_huge_file) {
  sh("{ seq 0 1000020; yes filler | head -c 193000000; } > big");
  const Reply reply =
      call("read_file", {{"path", "big"}, {"lineOffset", 1'000'000}, {"lineCount", 11}});
  BOOST_TEST(reply.text("content") == sh("seq 1000000 1000010"));
  BOOST_TEST(reply.flag("hasMore"));
}

BOOST_AUTO_TEST_CASE(utf16_is_read_as_text_and_other_bytes_are_marked_lossy) {
  for (const bool little_endian : {true, false}) {
    write("f", utf16(u"café\n😀\n", little_endian));
    const Reply reply = call("read_file", {{"path", "f"}});
    BOOST_TEST(reply.text("content") == "café\n😀\n");
    BOOST_TEST(!reply.flag("lossy"));
    BOOST_TEST(call("read_file", {{"path", "f"}, {"lineOffset", 1}}).text("content") == "😀\n");
  }
  write("f", "caf\xe9\n");
  const Reply latin = call("read_file", {{"path", "f"}});
  BOOST_TEST(latin.text("content") == "caf\uFFFD\n");
  BOOST_TEST(latin.flag("lossy"));
}

BOOST_AUTO_TEST_CASE(what_is_no_plain_file_is_refused_without_waiting) {
  sh("mkfifo fifo; mkdir folder; ln -s loop loop; touch a");
  for (const auto& [path, code] : {std::pair{"fifo"s, "invalid_argument"},
                                   {"folder", "is_directory"},
                                   {"missing", "not_found"},
                                   {"a/b", "not_directory"},
                                   {"loop", "invalid_argument"},
                                   {"a\0b"s, "invalid_argument"}}) {
    BOOST_TEST_INFO_SCOPE(path);
    BOOST_TEST(attempt("read_file", {{"path", path}}).code == code);
    BOOST_TEST(edit(path, "a", "b").code == code);
  }
  ENVHOST_TEST_CONTAINS(attempt("read_file", {{"path", "missing"}}).message, "missing");
}

BOOST_AUTO_TEST_CASE(an_edit_keeps_line_endings) {
  BOOST_TEST(edited("a\r\nb\r\n", "a\nb", "A\nB") == "A\r\nB\r\n");
  BOOST_TEST(edited("a\r\nb\r\n", "a", "a\nnew") == "a\r\nnew\r\nb\r\n");
  BOOST_TEST(edited("a\r\nb\nc\r\nd", "d", "D") == "a\r\nb\nc\r\nD");
}

BOOST_AUTO_TEST_CASE(an_edit_keeps_the_encoding) {
  BOOST_TEST(edited("caf\xe9\nold\n", "old", "new") == "caf\xe9\nnew\n");
  BOOST_TEST(edited("\uFEFFcafé\nold\n", "old", "new") == "\uFEFFcafé\nnew\n");
  for (const bool little_endian : {true, false}) {
    BOOST_TEST(edited(utf16(u"café\r\nold\r\n", little_endian), "old\n", "≤😀\n") ==
               utf16(u"café\r\n≤😀\r\n", little_endian));
  }
}

BOOST_AUTO_TEST_CASE(a_charset_works_alike_in_read_search_edit_and_append) {
  const std::string filler(700'000, '\n');  // more than one window of the stream
  write("f", "; \x90\xdd\x92\xe8\nname=x\n" + filler);
  BOOST_TEST(edit("f", "x", "東京").code == "invalid_argument");
  call("edit_file", {{"path", "f"}, {"search", "x"}, {"replace", "東京"}, {"charset", "CP932"}});
  call("write_file", {{"path", "f"}, {"content", "京"}, {"mode", "append"}, {"charset", "CP932"}});
  BOOST_TEST((read("f") == "; \x90\xdd\x92\xe8\nname=\x93\x8c\x8b\x9e\n" + filler + "\x8b\x9e"));
  BOOST_TEST(
      call("read_file", {{"path", "f"}, {"charset", "CP932"}, {"lineCount", 2}}).text("content") ==
      "; 設定\nname=東京\n");
  BOOST_TEST(
      call("search_files", {{"pattern", "京"}, {"charset", "CP932"}}).joined("matches", "text") ==
      "name=東京 京");
}

BOOST_AUTO_TEST_CASE(a_patch_changes_all_of_its_files_or_none) {
  sh("echo one > a; echo two > b");
  const auto patch = [&](const std::string& old_line) {
    return attempt("apply_patch",
                   {{"patch",
                     "*** Begin Patch\n*** Add File: new/c\n+three\n*** Delete File: "
                     "a\n*** Update File: b\n@@\n-" +
                         old_line + "\n+2\n*** End Patch\n"}});
  };
  BOOST_TEST(patch("wrong").code == "no_match");
  BOOST_TEST(sh("ls; cat a b") == "a\nb\none\ntwo\n");
  BOOST_TEST(patch("two").code == "ok");
  BOOST_TEST(sh("ls; cat b new/c") == "b\nnew\n2\nthree\n");
}

BOOST_AUTO_TEST_CASE(both_texts_of_an_edit_are_literal) {
  BOOST_TEST(edited("axb (a.b)", "(a.b)", R"($& $$1 \1)") == R"(axb $& $$1 \1)");
  BOOST_TEST(edited("keep drop", " drop", "") == "keep");
}

BOOST_AUTO_TEST_CASE(an_edit_needs_one_match_or_replace_all) {
  const std::string text = std::string(16, '\n') + "twice\nint total = count + 1;\ntwice\n";
  write("f", text);
  const Reply ambiguous = edit("f", "twice", "x");
  BOOST_TEST(ambiguous.code == "ambiguous_match");
  ENVHOST_TEST_CONTAINS(ambiguous.message, "17");
  ENVHOST_TEST_CONTAINS(ambiguous.message, "19");
  const Reply near = edit("f", "int total = count + 2;", "x");
  BOOST_TEST(near.code == "no_match");
  ENVHOST_TEST_CONTAINS(near.message, "int total = count + 1;");
  BOOST_TEST(edit("f", "", "x").code == "invalid_argument");
  BOOST_TEST(read("f") == text);
  const Reply all =
      call("edit_file",
           {{"path", "f"}, {"search", "twice"}, {"replace", "twice!"}, {"replaceAll", true}});
  BOOST_TEST(all.number("replacements") == 2);
  BOOST_TEST(read("f").substr(16) == "twice!\nint total = count + 1;\ntwice!\n");
}

BOOST_AUTO_TEST_CASE(a_hundred_edits_at_once_all_land) {
  sh("seq 100 | sed 's/.*/old &;/' > f");
  std::vector<PendingCall> edits;
  for (int line = 1; line <= 100; ++line) {
    const std::string rest = std::to_string(line) + ";";
    edits.push_back(begin(
        "edit_file", {{"path", "f"}, {"search", "old " + rest}, {"replace", "newer " + rest}}));
  }
  for (PendingCall& pending : edits) {
    BOOST_TEST(pending.finish().code == "ok");
  }
  BOOST_TEST(read("f") == sh("seq 100 | sed 's/.*/newer &;/'"));
}

BOOST_AUTO_TEST_CASE(edits_and_writes_keep_mode_owner_and_links) {
  // Only root can give a file away.
  sh("for f in tool hard target; do echo old > $f; done; chmod 755 tool; ln hard twin; "
     "ln -s target link; chown 1234:1234 tool 2>/dev/null || true");
  const char* facts = "stat -c '%n %a %u %g %h %F' *";
  const std::string before = sh(facts);
  for (const char* path : {"tool", "hard", "link"}) {
    BOOST_TEST(edit(path, "old", "new").code == "ok");
  }
  BOOST_TEST(sh("cat tool twin target") == "new\nnew\nnew\n");
  BOOST_TEST(sh(facts) == before);
  for (const char* path : {"tool", "hard", "link"}) {
    write(path, "w");
  }
  BOOST_TEST(sh("cat tool twin target") == "www");
  BOOST_TEST(sh(facts) == before);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
