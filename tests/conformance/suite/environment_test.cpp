// The environment's own life, and its events.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct Life : TestEnvironment {
  // The statuses that events have told so far, each of which must name this backend.
  std::string statuses() {
    const std::string type = call("environment_status").text("environmentType");
    std::string told;
    for (const Reply& event : call("wait_events", {{"after", 0}, {"waitMs", 0}}).items("events")) {
      if (event.text("type") == "environment_status") {
        BOOST_TEST(event.text("environmentType") == type);
        told += (told.empty() ? "" : " ") + event.text("status");
      }
    }
    return told;
  }
};

// A command's parent is its keeper, whose parent is the guest.
constexpr const char* print_guest_pid = "sed -n 's/^PPid:[^0-9]*//p' /proc/$PPID/status";

BOOST_FIXTURE_TEST_SUITE(environment, Life)

BOOST_AUTO_TEST_CASE(the_first_call_connects_and_events_say_so) {
  const std::string directory = sh("pwd -P");
  const Reply state = call("environment_status");
  BOOST_TEST(state.text("status") == "connected");
  BOOST_TEST(state.text("workingDirectory") + "\n" == directory);
  BOOST_TEST(call("start_environment").text("status") == "connected");
  BOOST_TEST(statuses() == "initializing connecting connected");
}

BOOST_AUTO_TEST_CASE(waiting_for_events_returns_only_newer_ones) {
  const std::string id = start("read x; exit 6");
  std::int64_t last = 0;
  for (const Reply& event : call("wait_events").items("events")) {
    BOOST_TEST(event.number("sequence") > last);
    BOOST_TEST(event.text("time").ends_with("Z"));
    last = event.number("sequence");
  }
  BOOST_TEST(call("wait_events", {{"after", last}, {"waitMs", 20}}).items("events").empty());
  PendingCall waiting = begin("wait_events", {{"after", last}, {"waitMs", 600'000}});
  call("write_to_process", {{"processId", id}, {"input", "\n"}});
  BOOST_TEST(waiting.finish().items("events").at(0).number("sequence") == last + 1);
  BOOST_TEST(wait_for_event("process_exited", "processId", id).number("exitCode") == 6);
}

BOOST_AUTO_TEST_CASE(a_stopped_environment_is_unavailable_until_started) {
  require_own_environment();
  const std::string sleep = unique_sleep();
  write("kept", "still here");
  sh("setsid " + sleep + " &");
  const std::string id = start(sleep);
  PendingCall in_flight = begin("execute_command", {{"command", sleep}});
  wait_for_running(sleep, 3);

  BOOST_TEST(call("stop_environment").text("status") == "disconnected");
  BOOST_TEST(in_flight.finish().code == "unavailable");
  const Reply refused = attempt("execute_command", {{"command", "true"}});
  BOOST_TEST(refused.code == "unavailable");
  ENVHOST_TEST_CONTAINS(refused.message, "start_environment");
  BOOST_TEST(attempt("read_file", {{"path", "kept"}}).code == "unavailable");
  BOOST_TEST(call("environment_status").text("status") == "disconnected");
  BOOST_TEST(call("stop_environment").text("status") == "disconnected");
  BOOST_TEST(statuses() == "initializing connecting connected disconnected");

  BOOST_TEST(call("start_environment").text("status") == "connected");
  BOOST_TEST(count_running(sleep) == 0);
  BOOST_TEST(read("kept") == "still here");
  BOOST_TEST(attempt("process_status", {{"processId", id}}).code == "not_found");
}

BOOST_AUTO_TEST_CASE(a_removed_environment_can_start_again) {
  require_own_environment();
  sh("true");
  BOOST_TEST(call("stop_environment", {{"remove", true}}).text("status") == "disconnected");
  call("start_environment");
  BOOST_TEST(sh("echo back") == "back\n");
}

BOOST_AUTO_TEST_CASE(a_dead_guest_fails_calls_in_flight_and_is_replaced) {
  // In a container its file is named for its contents.
  const Reply found = run("guest=$(" + std::string{print_guest_pid} +
                          "); [ $guest != 1 ] && kill -0 $guest && "
                          "grep -qE '^(envhost-guest$|guest-)' /proc/$guest/comm && echo $guest");
  if (found.text("stdout").empty()) {
    skip("commands do not run beneath an envhost-guest that they can kill");
  }
  sh("mkdir sub");
  const std::string directory = call("change_directory", {{"path", "sub"}}).text("path");
  const std::string guest = std::to_string(std::stoi(found.text("stdout")));
  const std::string sleep = unique_sleep();
  const std::string old_id = start(sleep);
  PendingCall in_flight = begin("execute_command", {{"command", sleep}});
  wait_for_running(sleep, 2);

  BOOST_TEST(attempt("execute_command", {{"command", "kill -9 " + guest + "; " + sleep}}).code ==
             "unavailable");
  BOOST_TEST(in_flight.finish().code == "unavailable");
  wait_for_event("environment_status", "status", "disconnected");

  BOOST_TEST(sh("pwd -P") == directory + "\n");
  BOOST_TEST(statuses().ends_with("disconnected connecting connected"));
  wait_for_running(sleep, 0);
  BOOST_TEST(start("true") != old_id);
  BOOST_TEST(attempt("process_status", {{"processId", old_id}}).code == "not_found");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
