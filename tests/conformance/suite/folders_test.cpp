// Files as entries of folders, and the edge of the workspace.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

BOOST_FIXTURE_TEST_SUITE(folders, TestEnvironment)

BOOST_AUTO_TEST_CASE(a_listing_is_in_name_order_and_follows_no_link) {
  sh("mkdir -p d/e .hid; printf 123 > b; touch a .dot d/e/f d/.g .hid/h; ln -s d link; mkfifo p");
  const auto paths = [&](const json::object& given) {
    return call("list_files", given).joined("entries", "path");
  };
  const Reply top = call("list_files");
  BOOST_TEST(top.joined("entries", "name") == "a b d link p");
  BOOST_TEST(top.joined("entries", "type") == "file file directory symlink other");
  BOOST_TEST(top.items("entries").at(1).number("size") == 3);
  BOOST_TEST(!top.flag("hasMore"));
  BOOST_TEST(paths({{"includeHidden", true}}) == ".dot .hid a b d link p");
  BOOST_TEST(paths({{"recursive", true}}) == "a b d d/e d/e/f link p");
  BOOST_TEST(paths({{"path", "d/"}, {"recursive", true}, {"includeHidden", true}}) ==
             "d/.g d/e d/e/f");
  BOOST_TEST(attempt("list_files", {{"path", "a"}}).code == "not_directory");
  BOOST_TEST(attempt("list_files", {{"path", "missing"}}).code == "not_found");
}

BOOST_AUTO_TEST_CASE(a_listing_comes_in_pages) {
  sh("mkdir b; touch a b/c d");
  const Reply first = call("list_files", {{"recursive", true}, {"limit", 2}});
  BOOST_TEST(first.joined("entries", "path") == "a b");
  BOOST_TEST(first.flag("hasMore"));
  const Reply last = call("list_files", {{"recursive", true}, {"limit", 2}, {"offset", 2}});
  BOOST_TEST(last.joined("entries", "path") == "b/c d");
  BOOST_TEST(!last.flag("hasMore"));
}

BOOST_AUTO_TEST_CASE(a_name_that_is_not_utf8_does_not_spoil_a_listing) {
  sh(R"sh(touch "$(printf 'a\377')" b)sh");
  BOOST_TEST(call("list_files").joined("entries", "name") == "a\uFFFD b");
}

BOOST_AUTO_TEST_CASE(stat_describes_the_entry_itself) {
  sh("mkdir d; printf 12345 > d/f; chmod 640 d/f; TZ=UTC0 touch -t 202001020304.05 d/f; "
     "ln -s nowhere link");
  const Reply file = call("stat_file", {{"path", working_directory() + "/d/f"}});
  BOOST_TEST(file.text("name") == "f");
  BOOST_TEST(file.text("path") == "d/f");
  BOOST_TEST(file.text("type") == "file");
  BOOST_TEST(file.number("size") == 5);
  BOOST_TEST(file.text("mode") == "0640");
  ENVHOST_TEST_CONTAINS(file.text("modified"), "2020-01-02T03:04:05");
  const Reply link = call("stat_file", {{"path", "link"}});
  BOOST_TEST(link.text("type") == "symlink");
  BOOST_TEST(link.text("target") == "nowhere");
  BOOST_TEST(call("stat_file", {{"path", "."}}).text("type") == "directory");
  BOOST_TEST(attempt("stat_file", {{"path", "missing"}}).code == "not_found");
}

BOOST_AUTO_TEST_CASE(deleting_takes_folders_whole_and_spares_link_targets) {
  sh("mkdir -p kept d/e; touch kept/f file d/e/.g; ln -s kept link; ln -s ../kept d/link");
  for (const char* path : {"file", "link", "d"}) {
    BOOST_TEST(call("delete_file", {{"path", path}}).text("path") == path);
  }
  BOOST_TEST(attempt("delete_file", {{"path", "d"}}).code == "not_found");
  for (const char* workspace : {".", "", "kept/.."}) {
    BOOST_TEST(attempt("delete_file", {{"path", workspace}}).code != "ok");
  }
  BOOST_TEST(sh("find . | sort") == ".\n./kept\n./kept/f\n");
}

BOOST_AUTO_TEST_CASE(moving_makes_folders_and_overwrites_only_when_asked) {
  const auto move = [&](const char* path, const char* destination, bool overwrite = false) {
    return attempt("move_file",
                   {{"path", path}, {"destination", destination}, {"overwrite", overwrite}});
  };
  sh("printf A > a; printf B > b; ln -s b link");
  BOOST_TEST(move("a", "x/y/a").text("path") == "x/y/a");
  BOOST_TEST(move("x", "z").code == "ok");
  BOOST_TEST(move("link", "renamed").code == "ok");
  BOOST_TEST(sh("readlink renamed") == "b\n");
  BOOST_TEST(move("b", "z/y/a").code == "already_exists");
  BOOST_TEST(move("z", "z/y/inside").code == "invalid_argument");
  BOOST_TEST(move("b", "z", true).code != "ok");
  BOOST_TEST(read("z/y/a") == "A");
  BOOST_TEST(move("b", "z/y/a", true).code == "ok");
  BOOST_TEST(read("z/y/a") == "B");
  BOOST_TEST(move("missing", "new/c").code == "not_found");
  BOOST_TEST(sh("ls") == "renamed\nz\n");
}

BOOST_AUTO_TEST_CASE(making_a_folder_is_strict_unless_told_otherwise) {
  const auto code = [&](const json::object& given) {
    return attempt("make_directory", given).code;
  };
  write("file", "");
  BOOST_TEST(call("make_directory", {{"path", "a"}}).text("path") == "a");
  BOOST_TEST(code({{"path", "a"}}) == "already_exists");
  BOOST_TEST(code({{"path", "a"}, {"existOk", true}}) == "ok");
  BOOST_TEST(code({{"path", "file"}, {"existOk", true}}) == "already_exists");
  BOOST_TEST(code({{"path", "b/c/d"}}) == "not_found");
  BOOST_TEST(code({{"path", "b/c/d"}, {"parents", true}}) == "ok");
  BOOST_TEST(code({{"path", "file/e"}, {"parents", true}}) == "not_directory");
  BOOST_TEST(sh("find . -type d | sort") == ".\n./a\n./b\n./b/c\n./b/c/d\n");
}

BOOST_AUTO_TEST_CASE(commands_and_paths_start_in_the_working_directory) {
  const std::string top = working_directory();
  write("sub/inner", "in");
  write("outer", "out");
  BOOST_TEST(call("change_directory", {{"path", "sub"}}).text("path") == top + "/sub");
  BOOST_TEST(attempt("change_directory", {{"path", "missing"}}).code == "not_found");
  BOOST_TEST(attempt("change_directory", {{"path", "inner"}}).code == "not_directory");
  BOOST_TEST(call("environment_status").text("workingDirectory") == top + "/sub");
  BOOST_TEST(sh("pwd -P") == top + "/sub\n");
  BOOST_TEST(wait_for_exit(start("cat inner")).text("stdout") == "in");
  BOOST_TEST(call("list_files").joined("entries", "path") == "inner");
  BOOST_TEST(call("read_file", {{"path", "../outer"}}).text("path") == top + "/outer");
  sh("rm -r ../sub");
  BOOST_TEST(call("change_directory", {{"path", top}}).text("path") == top);
  BOOST_TEST(read("outer") == "out");
}

BOOST_AUTO_TEST_CASE(an_absolute_link_within_the_workspace_is_followed) {
  sh(R"sh(mkdir d; printf in > d/f; ln -s "$(pwd -P)/d" link)sh");
  BOOST_TEST(read("link/f") == "in");
}

BOOST_AUTO_TEST_CASE(a_refused_delete_or_move_changes_nothing) {
  sh("mkdir -p d/s");
  for (const char* path : {"d/.", "d/s/..", "d/s/../"}) {
    BOOST_TEST(attempt("delete_file", {{"path", path}}).code == "invalid_argument");
    BOOST_TEST(attempt("move_file", {{"path", path}, {"destination", "e"}}).code ==
               "invalid_argument");
  }
  BOOST_TEST(attempt("move_file", {{"path", "d"}, {"destination", "d/x/y"}}).code ==
             "invalid_argument");
  BOOST_TEST(sh("find .") == ".\n./d\n./d/s\n");
}

BOOST_AUTO_TEST_CASE(a_path_that_names_a_folder_never_reaches_a_file) {
  sh("echo z > z; echo c > c");
  BOOST_TEST(attempt("delete_file", {{"path", "z/"}}).code == "not_directory");
  BOOST_TEST(attempt("write_file", {{"path", "n/."}, {"content", ""}}).code == "is_directory");
  BOOST_TEST(
      attempt("move_file", {{"path", "c"}, {"destination", "z/"}, {"overwrite", true}}).code ==
      "is_directory");
  BOOST_TEST(sh("ls; cat z") == "c\nz\nz\n");
}

BOOST_AUTO_TEST_CASE(a_move_onto_a_hard_link_takes_the_old_name_away) {
  sh("echo x > a; ln a b");
  call("move_file", {{"path", "a"}, {"destination", "b"}, {"overwrite", true}});
  BOOST_TEST(sh("ls") == "b\n");
}

BOOST_AUTO_TEST_CASE(a_link_is_not_moved_onto_the_file_that_it_leads_to) {
  sh("echo precious > real; ln -s real near; ln -s near far");
  for (const char* link : {"near", "far"}) {
    BOOST_TEST(
        attempt("move_file", {{"path", link}, {"destination", "real"}, {"overwrite", true}}).code ==
        "invalid_argument");
  }
  BOOST_TEST(sh("cat far") == "precious\n");
}

BOOST_AUTO_TEST_SUITE_END()

struct WithOutside : TestEnvironment {
  WithOutside() {
    if (attempt("stat_file", {{"path", "/etc"}}).code != "outside_workspace") {
      skip("this backend's file operations may reach beyond the workspace");
    }
    if (working_directory() != workspace_setting()) {
      skip("the folder that holds the workspace is not the test's own");
    }
    sh("mkdir ../outside; printf secret > ../outside/f; touch inside; "
       "ln -s ../outside/f notes.md; ln -s ../outside door; ln -s ../outside/new dangling");
  }

  std::string outside() { return sh("cd ../outside; ls -A; cat f"); }
};

BOOST_FIXTURE_TEST_SUITE(confinement, WithOutside)

BOOST_AUTO_TEST_CASE(contents_outside_are_neither_read_nor_changed) {
  const std::string absolute = sh("cd ../outside; printf %s \"$(pwd -P)/f\"");
  for (const char* path : {"notes.md", "door/f", "../outside/f", "dangling", absolute.c_str()}) {
    BOOST_TEST_INFO_SCOPE(path);
    BOOST_TEST(attempt("write_file", {{"path", path}, {"content", "x"}}).code ==
               "outside_workspace");
    BOOST_TEST(attempt("read_file", {{"path", path}}).code == "outside_workspace");
    BOOST_TEST(attempt("edit_file", {{"path", path}, {"search", "s"}, {"replace", "x"}}).code ==
               "outside_workspace");
  }
  BOOST_TEST(outside() == "f\nsecret");
}

BOOST_AUTO_TEST_CASE(entries_outside_are_out_of_reach) {
  const auto check = [&](const char* operation, const json::object& arguments) {
    const Streams tar{.input = from(std::string(1024, '\0'))};
    const bool imports = std::string_view{operation} == "import_archive";
    const Reply reply = attempt(operation, arguments, imports ? tar : Streams{});
    BOOST_TEST(reply.code == "outside_workspace", operation << " gave " << reply.code);
  };
  for (const std::string folder : {"door", "../outside"}) {
    check("list_files", {{"path", folder}});
    check("change_directory", {{"path", folder}});
    check("find_files", {{"path", folder}, {"pattern", "*"}});
    check("search_files", {{"path", folder}, {"pattern", "secret"}});
    check("stat_file", {{"path", folder + "/f"}});
    check("delete_file", {{"path", folder + "/f"}});
    check("make_directory", {{"path", folder + "/a/b"}, {"parents", true}});
    check("move_file", {{"path", folder + "/f"}, {"destination", "taken"}});
    check("move_file", {{"path", "inside"}, {"destination", folder + "/given"}});
    check("import_archive", {{"path", folder + "/unpacked"}});
  }
  BOOST_TEST(call("search_files", {{"pattern", "secret"}}).items("matches").empty());
  call("delete_file", {{"path", "door"}});
  BOOST_TEST(outside() == "f\nsecret");
}

BOOST_AUTO_TEST_CASE(a_sibling_whose_name_extends_the_workspaces_is_outside) {
  const std::string sibling = working_directory() + "2/f";
  BOOST_TEST(attempt("write_file", {{"path", sibling}, {"content", ""}}).code ==
             "outside_workspace");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
