// The orders of inotify's events that a command cannot bring about on demand.
#include "guest/watch/folder_watch.hpp"

#include <boost/test/unit_test.hpp>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "tests/conformance/fixture/machine.hpp"

namespace envhost::guest {
namespace {

struct WatchedTree {
  WatchedTree() {
    for (const char* name : {"w/a/sub", "w/b", "w/empty", "out"}) {
      std::filesystem::create_directories(path(name));
    }
    const Call call{};
    watch.emplace(inotify, WatchedFolder{Fd{::open(path("w").c_str(), O_RDONLY | O_CLOEXEC)}}, true,
                  User{}, call);
  }

  [[nodiscard]] std::string path(const std::string& name) const {
    return folder.path() + '/' + name;
  }
  void make(const std::string& name) const { std::ofstream{path(name)}.close(); }
  void move(const std::string& from, const std::string& to, unsigned flags = 0) const {
    BOOST_REQUIRE(::renameat2(AT_FDCWD, path(from).c_str(), AT_FDCWD, path(to).c_str(), flags) ==
                  0);
  }

  [[nodiscard]] std::vector<FolderWatch::Event> queued() const {
    std::vector<FolderWatch::Event> events;
    inotify.read([&](const FolderWatch::Event& event) { events.push_back(event); });
    return events;
  }

  // Like "create a, rename b, ".
  std::string told(const std::vector<FolderWatch::Event>& events) {
    for (const FolderWatch::Event& event : events) {
      watch->on_event(event);
    }
    watch->on_queue_empty({});
    std::string text;
    for (const WatchEvent& event : watch->take_changes().events) {
      text += boost::describe::enum_to_string(event.change, "") + (' ' + event.name) + ", ";
    }
    return text;
  }

  test::TemporaryFolder folder;
  SharedInotify inotify;
  std::optional<FolderWatch> watch;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(folder_watch, WatchedTree)

BOOST_AUTO_TEST_CASE(the_halves_of_a_move_pair_across_other_events_and_an_empty_queue) {
  move("w/a", "w/c");
  move("w/b", "w/d");
  make("w/c/f");
  const auto events = queued();
  BOOST_REQUIRE(events.size() == 5U);
  BOOST_TEST(told({events[0], events[2], events[4]}) == "rename a, rename b, ");
  BOOST_TEST(told({events[1], events[3]}) == "create c, create c/f, create d, ");
}

BOOST_AUTO_TEST_CASE(a_folder_that_has_left_the_tree_loses_its_watches) {
  move("w/a", "out/a");
  BOOST_TEST(told(queued()) == "rename a, ");
  BOOST_TEST(watch->awaits_moves());
  watch->on_queue_empty(Clock::time_point::max());
  BOOST_TEST(!watch->awaits_moves());
  BOOST_TEST(std::ranges::count(queued(), IN_IGNORED, &FolderWatch::Event::mask) == 2);
}

BOOST_AUTO_TEST_CASE(exchanged_folders_are_followed_to_their_new_names) {
  move("w/a", "w/b", RENAME_EXCHANGE);
  make("w/a/f");
  make("w/b/sub/g");
  BOOST_TEST(told(queued()).ends_with(", create a/f, create b/sub/g, "));

  move("out", "w/a", RENAME_EXCHANGE);
  told(queued());
  make("out/gone");
  make("w/a/new");
  BOOST_TEST(told(queued()) == "create a/new, ");
}

BOOST_AUTO_TEST_CASE(a_move_over_an_open_folder_is_no_exchange) {
  const Fd held{::open(path("w/empty").c_str(), O_RDONLY | O_CLOEXEC)};
  move("w/a", "w/empty");
  move("w/empty", "out/a");
  make("out/a/f");
  BOOST_TEST(told(queued()) == "rename a, create empty, rename empty, ");
}

BOOST_AUTO_TEST_CASE(a_folder_that_left_during_an_overflow_is_no_longer_reported) {
  move("w/a", "out/a");
  std::ignore = queued();
  told({{.watch = -1, .mask = IN_Q_OVERFLOW}});
  make("out/a/sub/f");
  make("w/b/f");
  BOOST_TEST(told(queued()) == "create b/f, ");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::guest
