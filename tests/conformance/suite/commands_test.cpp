// Commands in the foreground, in fresh shells and in lasting ones.
#include <atomic>
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

BOOST_FIXTURE_TEST_SUITE(commands, TestEnvironment)

BOOST_AUTO_TEST_CASE(a_result_has_both_streams_and_their_sizes) {
  const Reply reply = run("echo out; echo problem >&2");
  BOOST_TEST(reply.text("status") == "success");
  BOOST_TEST(reply.number("exitCode") == 0);
  BOOST_TEST(reply.text("stdout") == "out\n");
  BOOST_TEST(reply.text("stderr") == "problem\n");
  BOOST_TEST(reply.number("stdoutBytes") == 4);
  BOOST_TEST(reply.number("stderrBytes") == 8);
  BOOST_TEST(!reply.flag("truncated"));
  BOOST_TEST(!reply.flag("lossy"));
}

BOOST_AUTO_TEST_CASE(a_failure_is_a_result_that_keeps_its_output) {
  const Reply failed = run("echo o; exit 3");
  BOOST_TEST(failed.text("status") == "error");
  BOOST_TEST(failed.number("exitCode") == 3);
  BOOST_TEST(failed.text("stdout") == "o\n");
  const Reply killed = run("kill -TERM $$");
  BOOST_TEST(killed.text("status") == "error");
  BOOST_TEST(killed.number("exitCode") == 143);
  BOOST_TEST(run("kill -KILL $$").text("status") == "error");
}

BOOST_AUTO_TEST_CASE(argv_runs_with_no_shell) {
  const auto exec = [&](const json::array& argv) {
    return call("execute_command", {{"argv", argv}});
  };
  BOOST_TEST(exec({"printf", "%s|", "$HOME; *", "", "a b"}).text("stdout") == "$HOME; *||a b|");
  const Reply missing = exec({"no-such-program"});
  BOOST_TEST(missing.number("exitCode") == 127);
  ENVHOST_TEST_CONTAINS(missing.text("stderr"), "no-such-program");
  write("plain", "echo no\n");
  BOOST_TEST(exec({"./plain"}).number("exitCode") == 126);
}

BOOST_AUTO_TEST_CASE(cwd_and_env_apply_to_one_command) {
  sh("mkdir 'a b'");
  const char* command = R"(echo "$(pwd -P) $GREETING")";
  const json::object env{{"GREETING", "'$x' ≤"}};
  const std::string top = working_directory();
  BOOST_TEST(run(command, {{"cwd", "a b"}, {"env", env}}).text("stdout") == top + "/a b '$x' ≤\n");
  BOOST_TEST(sh(command) == top + " \n");
}

BOOST_AUTO_TEST_CASE(a_command_that_makes_no_sense_is_refused) {
  const auto code = [&](const json::object& given) {
    return attempt("execute_command", given).code;
  };
  write("file", "");
  BOOST_TEST(code({}) == "invalid_argument");
  BOOST_TEST(code({{"command", "true"}, {"argv", json::array{"true"}}}) == "invalid_argument");
  BOOST_TEST(code({{"argv", json::array{}}}) == "invalid_argument");
  BOOST_TEST(code({{"command", std::string{"echo a\0b", 8}}}) == "invalid_argument");
  BOOST_TEST(code({{"command", "true"}, {"timeoutMs", -1}}) == "invalid_argument");
  BOOST_TEST(code({{"command", "true"}, {"cwd", "missing"}}) == "not_found");
  BOOST_TEST(code({{"command", "true"}, {"cwd", "file"}}) == "not_directory");
  BOOST_TEST(code({{"command", "true"}, {"user", "daemon"}}) == "permission_denied");
}

BOOST_AUTO_TEST_CASE(input_ends_at_once_when_none_is_given) {
  BOOST_TEST(sh("cat") == "");
  BOOST_TEST(sh("read x; echo $?") == "1\n");
}

BOOST_AUTO_TEST_CASE(a_byte_source_follows_stdin_and_a_sink_gets_everything) {
  const std::string bytes = random_bytes(5'000'000);
  std::string out;
  std::string err;
  const Reply reply = run("cat; echo done >&2", {{"stdin", "first "}, {"maxOutputBytes", 100}},
                          {.input = from(bytes), .output = into(out), .errors = into(err)});
  BOOST_TEST((out == "first " + bytes));
  BOOST_TEST(err == "done\n");
  BOOST_TEST(reply.flag("truncated"));
}

BOOST_AUTO_TEST_CASE(a_command_may_leave_its_input_unread) {
  const auto endless = [] { return std::string(65536, 'y'); };
  BOOST_TEST(run("head -c 3", {}, {.input = endless}).text("stdout") == "yyy");
}

BOOST_AUTO_TEST_CASE(a_broken_source_or_sink_fails_the_call_and_ends_the_command) {
  const auto cut = []() -> std::string { throw std::runtime_error{"the source broke"}; };
  const auto full = [](std::string_view) { throw std::runtime_error{"the sink broke"}; };
  const std::string sleep = unique_sleep();
  const json::object command{{"command", "echo a; cat; " + sleep}};
  for (const Streams& streams : {Streams{.input = cut}, Streams{.output = full}}) {
    BOOST_TEST(attempt("execute_command", command, streams).code != "ok");
    wait_for_running(sleep, 0);
  }
}

BOOST_AUTO_TEST_CASE(a_background_child_neither_delays_the_result_nor_dies) {
  const std::string sleep = unique_sleep();
  const std::string talker =
      "(until [ -e go -o ! -d \"$PWD\" ]; do sleep .05; done; echo late && touch printed)";
  BOOST_TEST(sh(sleep + " & " + talker + " & echo ok") == "ok\n");
  write("go", "");
  wait_until("the child to print", [&] { return exists("printed"); });
  wait_for_running(sleep, 1);
}

BOOST_AUTO_TEST_CASE(timeout_kills_grandchildren_and_keeps_the_output) {
  const std::string sleep = unique_sleep();
  const Reply reply = run("echo a; (setsid " + sleep + " &); (" + sleep + "; touch late) & wait",
                          {{"timeoutMs", 500}});
  BOOST_TEST(reply.text("status") == "timeout");
  BOOST_TEST(reply.number("exitCode") == 137);
  BOOST_TEST(reply.text("stdout") == "a\n");
  BOOST_TEST(reply.number("durationMs") >= 499);
  BOOST_TEST(count_running(sleep) == 0);
  BOOST_TEST(!exists("late"));
  BOOST_TEST(run("sleep .1", {{"timeoutMs", 0}}).text("status") == "success");
}

BOOST_AUTO_TEST_CASE(cancelling_kills_grandchildren_and_output_was_live) {
  const std::string sleep = unique_sleep();
  std::string out;
  std::atomic<bool> printed = false;
  PendingCall pending =
      begin("execute_command",
            {{"command", "echo a; (setsid " + sleep + " &); (" + sleep + "; touch late) & wait"}},
            {.output = [&](std::string_view bytes) {
              out += bytes;
              printed = true;
            }});
  wait_until("live output", [&] { return printed.load(); });
  wait_for_running(sleep, 2);
  pending.cancel();
  BOOST_TEST(pending.finish().code == "cancelled");
  BOOST_TEST(out == "a\n");
  wait_for_running(sleep, 0);
  BOOST_TEST(!exists("late"));
}

BOOST_AUTO_TEST_CASE(a_signal_reaches_the_command_with_that_execution_id) {
  const std::string sleep = unique_sleep();
  PendingCall first = begin("execute_command", {{"command", sleep}, {"executionId", "first"}});
  PendingCall second = begin("execute_command", {{"command", sleep}, {"executionId", "second"}});
  wait_for_running(sleep, 2);
  call("signal_command", {{"target", "first"}});
  BOOST_TEST(first.finish().number("exitCode") == 130);
  BOOST_TEST(attempt("signal_command", {{"target", "first"}}).code == "not_found");
  BOOST_TEST(attempt("signal_command", {{"target", "second"}, {"signal", "SIGNOPE"}}).code ==
             "invalid_argument");
  call("signal_command", {{"target", "second"}, {"signal", "15"}});
  BOOST_TEST(second.finish().number("exitCode") == 143);
}

BOOST_AUTO_TEST_CASE(output_is_exact_or_marked_lossy) {
  BOOST_TEST(sh(R"(printf 'a\n\nb\r\nc')") == "a\n\nb\r\nc");
  std::string exact;
  const Reply reply = run(R"(printf 'a\377b')", {}, {.output = into(exact)});
  BOOST_TEST(reply.text("stdout") == "a\uFFFDb");
  BOOST_TEST(reply.flag("lossy"));
  BOOST_TEST(exact == "a\377b");
  const Reply encoded = run(R"(printf 'a\377b')", {{"encoding", "base64"}});
  BOOST_TEST(encoded.text("stdout") == "Yf9i");
  BOOST_TEST(!encoded.flag("lossy"));
}

BOOST_AUTO_TEST_CASE(a_character_split_between_writes_stays_whole) {
  std::string streamed;
  const Reply reply =
      run(R"(printf '\342'; sleep .2; printf '\211\244')", {}, {.output = into(streamed)});
  BOOST_TEST(reply.text("stdout") == "≤");
  BOOST_TEST(!reply.flag("lossy"));
  BOOST_TEST(streamed == "≤");
}

BOOST_AUTO_TEST_CASE(truncation_cuts_between_characters) {
  for (int cap = 100; cap < 106; ++cap) {
    const Reply reply = run(R"(yes ≤ | head -n 1000 | tr -d '\n')", {{"maxOutputBytes", cap}});
    BOOST_TEST(reply.flag("truncated"));
    BOOST_TEST(!reply.flag("lossy"));
    BOOST_TEST(reply.text("stdout").find("\uFFFD") == std::string::npos);
  }
}

BOOST_AUTO_TEST_CASE(the_output_cap_covers_both_streams_together) {
  const Reply reply = run("seq 9999; seq 9999 >&2", {{"maxOutputBytes", 2000}});
  const std::size_t room_for_markers = 300;
  BOOST_TEST(reply.text("stdout").size() + reply.text("stderr").size() <= 2000 + room_for_markers);
  for (const char* stream : {"stdout", "stderr"}) {
    BOOST_TEST(reply.text(stream).starts_with("1\n2\n"));
    BOOST_TEST(reply.text(stream).ends_with("9998\n9999\n"));
  }
  BOOST_TEST(!run("printf 1234567890", {{"maxOutputBytes", 10}}).flag("truncated"));
}

BOOST_AUTO_TEST_CASE(huge_output_keeps_head_tail_count_and_exit_code) {
  for (const std::string flood : {"yes 0123456789", "cat /dev/zero"}) {
    const Reply reply = run("printf head; " + flood + " | head -c 200000000; printf tail; exit 7",
                            {{"maxOutputBytes", 1000}});
    BOOST_TEST(reply.number("exitCode") == 7);
    BOOST_TEST(reply.number("stdoutBytes") == 200'000'008);
    BOOST_TEST(reply.flag("truncated"));
    BOOST_TEST(reply.text("stdout").starts_with("head"));
    BOOST_TEST(reply.text("stdout").ends_with("tail"));
    BOOST_TEST(reply.text("stdout").size() < 1200U);
  }
}

BOOST_AUTO_TEST_CASE(other_calls_are_answered_during_a_flood) {
  std::atomic<bool> flooding = false;
  PendingCall flood = begin("execute_command", {{"command", "yes"}},
                            {.output = [&](std::string_view) { flooding = true; }});
  wait_until("the flood", [&] { return flooding.load(); });
  BOOST_TEST(sh("echo here") == "here\n");
  flood.cancel();
  BOOST_TEST(flood.finish().code == "cancelled");
}

BOOST_AUTO_TEST_CASE(a_hundred_commands_run_at_once) {
  std::vector<PendingCall> calls;
  calls.reserve(100);
  for (int n = 0; n < 100; ++n) {
    const json::object env{{"N", std::to_string(n)}};
    const char* command = "touch $N; until [ -e go -o ! -e $N ]; do sleep 1; done; echo $N";
    calls.push_back(begin("execute_command", {{"command", command}, {"env", env}}));
  }
  wait_until("all to run together",
             [&] { return call("list_files").items("entries").size() == calls.size(); });
  write("go", "");
  for (std::size_t n = 0; n < calls.size(); ++n) {
    BOOST_TEST(calls[n].finish().text("stdout") == std::to_string(n) + "\n");
  }
}

BOOST_AUTO_TEST_CASE(a_command_too_long_for_one_argument_runs) {
  const std::string command = "x=" + std::string(140'000, 'x') + "; echo ${#x}; cat";
  BOOST_TEST(run(command, {{"stdin", "in"}}).text("stdout") == "140000\nin");
  BOOST_TEST(run(command, {{"stdin", "in"}, {"shellId", "s"}}).text("stdout") == "140000\nin");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
