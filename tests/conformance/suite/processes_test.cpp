// Processes in the background.
#include <atomic>
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

BOOST_FIXTURE_TEST_SUITE(processes, TestEnvironment)

BOOST_AUTO_TEST_CASE(a_process_is_followed_from_start_to_exit) {
  const Reply started = call("start_process", {{"command", "echo $$; read x; echo e >&2; exit 3"}});
  const std::string id = started.text("processId");
  BOOST_TEST(wait_for_output(id, "\n") == std::to_string(started.number("pid")) + "\n");
  const Reply running = call("process_status", {{"processId", id}});
  BOOST_TEST(running.flag("running"));
  BOOST_TEST(!running.has("exitCode"));
  call("write_to_process", {{"processId", id}, {"input", ""}, {"pressEnter", true}});
  BOOST_TEST(wait_for_event("process_exited", "processId", id).number("exitCode") == 3);
  BOOST_TEST(call("process_status", {{"processId", id}}).number("exitCode") == 3);
  const Reply ended = call("process_output", {{"processId", id}});
  BOOST_TEST(!ended.flag("running"));
  BOOST_TEST(ended.text("stderr") == "e\n");
}

BOOST_AUTO_TEST_CASE(argv_cwd_and_env_apply) {
  sh("mkdir sub");
  const Reply started =
      call("start_process", {{"argv", json::array{"sh", "-c", "echo $WORD; pwd -P"}},
                             {"cwd", "sub"},
                             {"env", json::object{{"WORD", "hi"}}}});
  BOOST_TEST(wait_for_exit(started.text("processId")).text("stdout") ==
             "hi\n" + working_directory() + "/sub\n");
  BOOST_TEST(attempt("start_process").code == "invalid_argument");
  BOOST_TEST(attempt("start_process", {{"command", "true"}, {"cwd", "no"}}).code == "not_found");
}

BOOST_AUTO_TEST_CASE(output_is_paged_by_offset_and_never_consumed) {
  const std::string id = start("seq 100; seq 50 >&2");
  const Reply whole = wait_for_exit(id);
  BOOST_TEST(whole.text("stdout") == sh("seq 100"));
  json::object next{{"processId", id}, {"maxBytes", 64}};
  std::string out;
  std::string err;
  wait_until("the last page", [&] {
    const Reply page = call("process_output", next);
    BOOST_TEST(page.text("stdout").size() + page.text("stderr").size() <= 64U);
    out += page.text("stdout");
    err += page.text("stderr");
    next["stdoutOffset"] = page.number("stdoutOffset");
    next["stderrOffset"] = page.number("stderrOffset");
    return !page.flag("hasMore");
  });
  BOOST_TEST(out == whole.text("stdout"));
  BOOST_TEST(err == sh("seq 50"));
}

BOOST_AUTO_TEST_CASE(a_wait_ends_on_output_on_time_on_cancel_and_on_exit) {
  const std::string id = start("cat");
  BOOST_TEST(call("process_output", {{"processId", id}, {"waitMs", 20}}).text("stdout") == "");
  json::object wait{{"processId", id}, {"waitMs", 600'000}};
  PendingCall abandoned = begin("process_output", wait);
  PendingCall for_output = begin("process_output", wait);
  abandoned.cancel();
  BOOST_TEST(abandoned.finish().code == "cancelled");
  call("write_to_process", {{"processId", id}, {"input", "x"}});
  BOOST_TEST(for_output.finish().text("stdout") == "x");
  wait["stdoutOffset"] = 1;
  PendingCall for_exit = begin("process_output", wait);
  call("write_to_process", {{"processId", id}, {"input", ""}, {"close", true}});
  BOOST_TEST(!for_exit.finish().flag("running"));
}

BOOST_AUTO_TEST_CASE(polling_holds_back_half_a_character) {
  const std::string id = start(R"(printf 'a\342'; read x; printf '\211\244')");
  const Reply first = call("process_output", {{"processId", id}, {"waitMs", 30'000}});
  BOOST_TEST(first.text("stdout") == "a");
  BOOST_TEST(first.number("stdoutOffset") == 1);
  call("write_to_process", {{"processId", id}, {"input", "\n"}});
  wait_for_exit(id);
  const Reply rest = call("process_output", {{"processId", id}, {"stdoutOffset", 1}});
  BOOST_TEST(rest.text("stdout") == "≤");
  BOOST_TEST(!rest.flag("lossy"));
}

BOOST_AUTO_TEST_CASE(exact_bytes_come_as_base64_or_raw) {
  const std::string id = start(R"(printf 'a\377b'; printf '\342' >&2)");
  const Reply text = wait_for_exit(id);
  BOOST_TEST(text.flag("lossy"));
  BOOST_TEST(text.text("stderr") == "\uFFFD");
  BOOST_TEST(call("process_output", {{"processId", id}, {"encoding", "base64"}}).text("stdout") ==
             "Yf9i");
  std::string out;
  std::string err;
  call("process_output", {{"processId", id}, {"raw", true}},
       {.output = into(out), .errors = into(err)});
  BOOST_TEST(out == "a\377b");
  BOOST_TEST(err == "\342");
}

BOOST_AUTO_TEST_CASE(only_the_last_four_mebibytes_are_kept) {
  const Reply reply = wait_for_exit(start("yes | head -c 9999997; printf end"));
  BOOST_TEST(reply.number("droppedBytes") == 10'000'000 - 4 * 1024 * 1024);
  BOOST_TEST(reply.text("stdout").size() == 4U * 1024 * 1024);
  BOOST_TEST(reply.text("stdout").ends_with("end"));
  BOOST_TEST(reply.number("stdoutOffset") == 10'000'000);
}

BOOST_AUTO_TEST_CASE(a_stalled_reader_does_not_hold_up_a_second) {
  const std::string id = start("yes | head -c 3000000; echo one; read x; echo two");
  wait_for_output(id, "one");
  std::atomic<bool> stalled = false;
  std::atomic<bool> released = false;
  const auto stall = [&](std::string_view) {
    stalled = true;
    wait_until("the release", [&] { return released.load(); });
  };
  PendingCall first =
      begin("process_output", {{"processId", id}, {"raw", true}}, {.output = stall});
  wait_until("the first reader", [&] { return stalled.load(); });
  call("write_to_process", {{"processId", id}, {"input", "\n"}});
  BOOST_TEST(wait_for_output(id, "two").size() == 3'000'008U);
  released = true;
  BOOST_TEST(first.finish().code == "ok");
}

BOOST_AUTO_TEST_CASE(input_is_text_then_bytes_then_the_end) {
  const std::string id = start("cat > got");
  const std::string bytes = random_bytes(1'000'000);
  BOOST_TEST(call("write_to_process", {{"processId", id}, {"input", "≤"}, {"pressEnter", true}})
                 .number("size") == 4);
  BOOST_TEST(call("write_to_process", {{"processId", id}, {"input", "x"}, {"close", true}},
                  {.input = from(bytes)})
                 .number("size") == 1'000'001);
  BOOST_TEST(wait_for_exit(id).number("exitCode") == 0);
  BOOST_TEST((read("got") == "≤\nx" + bytes));
  BOOST_TEST(attempt("write_to_process", {{"processId", id}, {"input", "late"}}).code != "ok");
}

BOOST_AUTO_TEST_CASE(a_terminal_has_a_size_that_can_change) {
  const std::string id = start("test -t 0 && stty size; read x; stty size >&2",
                               {{"pty", true}, {"rows", 30}, {"columns", 100}});
  wait_for_output(id, "30 100\r\n");
  call("resize_process", {{"processId", id}, {"rows", 50}, {"columns", 132}});
  call("write_to_process", {{"processId", id}, {"input", "typed"}, {"pressEnter", true}});
  const Reply reply = wait_for_exit(id);
  BOOST_TEST(reply.text("stdout") == "30 100\r\ntyped\r\n50 132\r\n");
  BOOST_TEST(reply.text("stderr") == "");
  const std::string piped = start("cat");
  BOOST_TEST(attempt("resize_process", {{"processId", piped}, {"rows", 1}, {"columns", 1}}).code ==
             "invalid_argument");
}

BOOST_AUTO_TEST_CASE(a_terminal_takes_ctrl_c_and_the_end_of_input) {
  const std::string sleep = unique_sleep();
  const std::string sleeper = start(sleep, {{"pty", true}});
  wait_for_running(sleep, 1);
  call("write_to_process", {{"processId", sleeper}, {"input", "\003"}});
  BOOST_TEST(wait_for_exit(sleeper).number("exitCode") == 130);
  const std::string reader = start("cat > got", {{"pty", true}});
  call("write_to_process", {{"processId", reader}, {"input", "line\n"}, {"close", true}});
  BOOST_TEST(wait_for_exit(reader).number("exitCode") == 0);
  BOOST_TEST(read("got") == "line\n");
}

BOOST_AUTO_TEST_CASE(terminating_ends_the_whole_tree_and_no_other) {
  const std::string mine = unique_sleep();
  const std::string other = unique_sleep();
  const std::string id =
      start("echo a; (setsid " + mine + " &); (" + mine + "; touch late) & wait");
  start("(setsid " + other + " &); " + other);
  wait_for_running(mine, 2);
  wait_for_running(other, 2);
  BOOST_TEST(call("terminate_process", {{"processId", id}}).number("exitCode") == 143);
  BOOST_TEST(count_running(mine) == 0);
  BOOST_TEST(count_running(other) == 2);
  BOOST_TEST(!exists("late"));
  BOOST_TEST(wait_for_exit(id).text("stdout") == "a\n");
  BOOST_TEST(call("terminate_process", {{"processId", id}}).number("exitCode") == 143);
}

BOOST_AUTO_TEST_CASE(terminating_ends_a_daemon_whose_parent_has_exited) {
  const std::string sleep = unique_sleep();
  const std::string id = start("setsid " + sleep + " &");
  wait_for_exit(id);
  wait_for_running(sleep, 1);
  call("terminate_process", {{"processId", id}});
  BOOST_TEST(count_running(sleep) == 0);
}

BOOST_AUTO_TEST_CASE(terminating_gives_a_grace_period_and_then_kills) {
  const std::string polite =
      start("trap 'exit 9' HUP; echo ready; while [ -d \"$PWD\" ]; do sleep .1; done");
  const std::string deaf =
      start("trap '' TERM; echo ready; while [ -d \"$PWD\" ]; do sleep .1; done");
  wait_for_output(polite, "ready");
  wait_for_output(deaf, "ready");
  BOOST_TEST(attempt("terminate_process", {{"processId", deaf}, {"signal", "SIGNOPE"}}).code ==
             "invalid_argument");
  BOOST_TEST(
      call("terminate_process", {{"processId", polite}, {"signal", "SIGHUP"}, {"graceMs", 600'000}})
          .number("exitCode") == 9);
  BOOST_TEST(call("terminate_process", {{"processId", deaf}, {"graceMs", 50}}).number("exitCode") ==
             137);
}

BOOST_AUTO_TEST_CASE(a_timeout_kills_a_process_that_nobody_watches) {
  const std::string sleep = unique_sleep();
  const std::string id = start(sleep + " & wait", {{"timeoutMs", 200}});
  BOOST_TEST(wait_for_event("process_exited", "processId", id).number("exitCode") == 137);
  BOOST_TEST(call("process_status", {{"processId", id}}).flag("timedOut"));
  wait_for_running(sleep, 0);
}

BOOST_AUTO_TEST_CASE(the_list_has_running_and_ended_processes_oldest_first) {
  BOOST_TEST(call("list_processes").items("processes").empty());
  const std::string ended = start("exit 2");
  wait_for_exit(ended);
  const std::string running = start("cat");
  const Reply list = call("list_processes");
  BOOST_TEST(list.joined("processes", "processId") == ended + " " + running);
  BOOST_TEST(list.joined("processes", "command") == "exit 2 cat");
  BOOST_TEST(list.joined("processes", "running") == "false true");
  BOOST_TEST(list.items("processes").at(0).number("exitCode") == 2);
}

BOOST_AUTO_TEST_CASE(an_unknown_id_is_not_found) {
  const auto check = [&](const char* operation, json::object arguments) {
    arguments["processId"] = "no-such-id";
    const Reply reply = attempt(operation, std::move(arguments));
    BOOST_TEST(reply.code == "not_found", operation << " gave " << reply.code);
    ENVHOST_TEST_CONTAINS(reply.message, "no-such-id");
  };
  check("process_status", {});
  check("process_output", {});
  check("terminate_process", {});
  check("write_to_process", {{"input", "x"}});
  check("resize_process", {{"rows", 1}, {"columns", 1}});
}

BOOST_AUTO_TEST_CASE(a_terminal_takes_a_long_line_whole_and_a_later_close_ends_it) {
  const std::string id = start("stty -echo; echo ready; wc -c", {{"pty", true}});
  wait_for_output(id, "ready");
  call("write_to_process", {{"processId", id}, {"input", std::string(10'000, 'x')}});
  call("write_to_process", {{"processId", id}, {"input", ""}, {"close", true}});
  ENVHOST_TEST_CONTAINS(wait_for_exit(id).text("stdout"), "10000");
}

BOOST_AUTO_TEST_CASE(a_terminal_outlasts_a_moment_with_no_descriptor_open) {
  const std::string id =
      start("exec </dev/null >/dev/null 2>&1; sleep .1; echo Password: >/dev/tty", {{"pty", true}});
  ENVHOST_TEST_CONTAINS(wait_for_exit(id).text("stdout"), "Password:");
}

BOOST_AUTO_TEST_CASE(a_wait_for_output_covers_children_that_outlive_the_process) {
  const std::string id =
      start("(until [ -e go -o ! -d \"$PWD\" ]; do sleep .05; done; sleep .1; echo later) &");
  wait_until("its end",
             [&] { return !call("process_status", {{"processId", id}}).flag("running"); });
  write("go", "");
  BOOST_TEST(call("process_output", {{"processId", id}, {"waitMs", 30'000}}).text("stdout") ==
             "later\n");
}

BOOST_AUTO_TEST_CASE(without_open_input_a_process_reads_the_end_at_once) {
  const std::string id = start("cat; echo done", {{"openInput", false}});
  BOOST_TEST(wait_for_exit(id).text("stdout") == "done\n");
}

BOOST_AUTO_TEST_CASE(a_paced_process_loses_nothing_to_a_slow_reader) {
  const std::string id = start("head -c 12000000 /dev/zero >&2", {{"paced", true}});
  std::int64_t offset = 0;
  for (bool more = true; more;) {
    const Reply page = call("process_output", {{"processId", id},
                                               {"stderrOffset", offset},
                                               {"encoding", "base64"},
                                               {"maxBytes", 200'000},
                                               {"waitMs", 60'000}});
    BOOST_TEST_REQUIRE(page.number("droppedBytes") == 0);
    offset = page.number("stderrOffset");
    more = page.flag("running") || page.flag("hasMore");
  }
  BOOST_TEST(offset == 12'000'000);
}

BOOST_AUTO_TEST_CASE(a_process_that_is_held_back_still_times_out_and_can_be_ended) {
  const std::string ended = start("yes", {{"paced", true}});
  const std::string timed = start("yes", {{"paced", true}, {"timeoutMs", 200}});
  wait_for_event("process_exited", "processId", timed);
  BOOST_TEST(call("terminate_process", {{"processId", ended}}).number("exitCode") == 143);
  const Reply first = call("process_output", {{"processId", timed}, {"maxBytes", 16}});
  BOOST_TEST(first.flag("timedOut"));
  BOOST_TEST(first.number("droppedBytes") == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
