// Following the changes in a folder.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct Watching : TestEnvironment {
  std::string watch(bool recursive = false) {
    sh("mkdir -p w");
    return call("start_watch", {{"path", "w"}, {"recursive", recursive}}).text("watchId");
  }

  // All so far: "create a, write a, ".
  std::string changes(const std::string& id) {
    std::string told;
    for (const Reply& event : call("watch_events", {{"watchId", id}}).items("events")) {
      told += event.text("change") + ' ' + event.text("name") + ", ";
    }
    return told;
  }
};

BOOST_FIXTURE_TEST_SUITE(watches, Watching)

BOOST_AUTO_TEST_CASE(each_kind_of_change_is_told_once_and_in_order) {
  const std::string id = watch();
  sh("cd w; echo x > a; chmod 600 a; mv a b; rm b; mkdir d; echo x > d/deeper; echo x > '#1'");
  BOOST_TEST(changes(id) ==
             "create a, write a, chmod a, rename a, create b, remove b, create d, create #1, "
             "write #1, ");
  BOOST_TEST(changes(id) == "");
}

BOOST_AUTO_TEST_CASE(a_staged_write_shows_as_a_write_of_its_target_alone) {
  const std::string id = watch();
  write("w/f", "one");
  BOOST_TEST(changes(id) == "create f, write f, ");
  write("w/f", "two");
  BOOST_TEST(changes(id) == "write f, ");
  call("edit_file", {{"path", "w/f"}, {"search", "two"}, {"replace", "three"}});
  BOOST_TEST(changes(id) == "write f, ");
}

BOOST_AUTO_TEST_CASE(a_recursive_watch_follows_new_and_moved_folders_but_no_link) {
  sh("mkdir -p w/old other; ln -s ../other w/link");
  const std::string id = watch(true);
  sh("mkdir -p w/a/b; touch w/a/b/f");
  BOOST_TEST(changes(id).starts_with("create a, create a/b, create a/b/f, "));
  sh("mv w/a w/old/c; rm w/old/c/b/f");
  BOOST_TEST(changes(id) == "rename a, create old/c, remove old/c/b/f, ");
  sh("mv w/old gone; touch gone/c/x other/x");
  BOOST_TEST(changes(id) == "rename old, ");
  write("w/new/f", "x");
  BOOST_TEST(changes(id) == "create new, create new/f, write new/f, ");
}

BOOST_AUTO_TEST_CASE(watches_of_one_folder_are_independent) {
  const std::string first = watch();
  sh("mkdir w/a");
  const std::string second = watch();
  PendingCall waiting = begin("watch_events", {{"watchId", second}, {"waitMs", 600'000}});
  BOOST_TEST(changes(first) == "create a, ");
  PendingCall stopped = begin("watch_events", {{"watchId", first}, {"waitMs", 600'000}});
  call("stop_watch", {{"watchId", first}});
  BOOST_TEST(stopped.finish().code == "not_found");
  sh("mkdir w/b");
  BOOST_TEST(waiting.finish().joined("events", "name") == "b");
}

BOOST_AUTO_TEST_CASE(changes_beyond_the_limit_are_said_to_be_lost) {
  const std::string id = watch();
  sh("exec 3> w/a 4> w/b; for i in $(seq 5100); do echo >&3; echo >&4; done");
  const Reply full = call("watch_events", {{"watchId", id}});
  BOOST_TEST(full.items("events").size() == 10'000U);
  BOOST_TEST(full.flag("overflowed"));
  BOOST_TEST(!call("watch_events", {{"watchId", id}}).flag("overflowed"));
}

BOOST_AUTO_TEST_CASE(only_folders_can_be_watched_and_only_so_many_times) {
  write("file", "");
  BOOST_TEST(attempt("start_watch", {{"path", "file"}}).code == "not_directory");
  BOOST_TEST(attempt("start_watch", {{"path", "missing"}}).code == "not_found");
  BOOST_TEST(attempt("stop_watch", {{"watchId", "w-0"}}).code == "not_found");
  std::string last;
  for (int count = 0; count < 64; ++count) {
    last = call("start_watch", {{"path", "."}}).text("watchId");
  }
  BOOST_TEST(attempt("start_watch", {{"path", "."}}).code == "busy");
  call("stop_watch", {{"watchId", last}});
  call("start_watch", {{"path", "."}});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
