// Commands that share a shellId.
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct LastingShell : TestEnvironment {
  Reply in_shell(std::string_view command, json::object arguments = {},
                 const Streams& streams = {}) {
    arguments["shellId"] = "main";
    return run(command, std::move(arguments), streams);
  }

  std::string output_of(std::string_view command) { return in_shell(command).text("stdout"); }

  static bool ended(const Reply& reply) {
    return reply.has("shellEnded") && reply.flag("shellEnded");
  }
};

BOOST_FIXTURE_TEST_SUITE(lasting_shells, LastingShell)

BOOST_AUTO_TEST_CASE(directory_variables_and_functions_are_kept) {
  BOOST_TEST(!ended(in_shell("mkdir sub; cd sub; kept=1; greet() { echo hi $1; }")));
  BOOST_TEST(output_of("greet $kept; pwd -P") == "hi 1\n" + working_directory() + "/sub\n");
  BOOST_TEST(run("echo [$kept]", {{"shellId", "other"}}).text("stdout") == "[]\n");
  BOOST_TEST(sh("echo [$kept]") == "[]\n");
}

BOOST_AUTO_TEST_CASE(each_command_has_its_own_streams_and_exit_code) {
  const Reply first = in_shell("printf out; printf err >&2; (exit 4)");
  BOOST_TEST(first.text("stdout") == "out");
  BOOST_TEST(first.text("stderr") == "err");
  BOOST_TEST(first.number("exitCode") == 4);
  BOOST_TEST(!ended(first));
  const Reply second = in_shell("true");
  BOOST_TEST(second.text("stdout") + second.text("stderr") == "");
  BOOST_TEST(second.text("status") == "success");
}

BOOST_AUTO_TEST_CASE(input_belongs_to_one_command) {
  BOOST_TEST(in_shell("cat", {{"stdin", "a"}}, {.input = from("b")}).text("stdout") == "ab");
  in_shell("read line", {{"stdin", "one\necho two\n"}});
  BOOST_TEST(output_of("cat; echo $line") == "one\n");
}

BOOST_AUTO_TEST_CASE(cwd_and_env_are_passed_as_text) {
  sh(R"(mkdir "it's")");
  const json::object env{{"VALUE", "'$(echo no)'"}};
  const Reply reply = in_shell(R"(echo "${PWD##*/} $VALUE")", {{"cwd", "it's"}, {"env", env}});
  BOOST_TEST(reply.text("stdout") == "it's '$(echo no)'\n");
}

BOOST_AUTO_TEST_CASE(the_id_stays_usable_after_a_here_document_a_syntax_error_and_exit) {
  BOOST_TEST(output_of("cat <<END\ntext\nEND") == "text\n");
  BOOST_TEST(output_of("echo 1") == "1\n");
  const Reply unclosed = in_shell("echo \"unclosed");
  BOOST_TEST(unclosed.text("status") == "error");
  BOOST_TEST(unclosed.text("stderr") != "");
  BOOST_TEST(output_of("kept=2; echo $kept") == "2\n");
  const Reply exited = in_shell("echo bye; exit 5");
  BOOST_TEST(exited.number("exitCode") == 5);
  BOOST_TEST(exited.text("stdout") == "bye\n");
  BOOST_TEST(ended(exited));
  BOOST_TEST(output_of("echo [$kept]") == "[]\n");
}

BOOST_AUTO_TEST_CASE(a_timeout_kills_the_command_and_keeps_the_shell) {
  const std::string earlier = unique_sleep();
  const std::string sleep = unique_sleep();
  in_shell("kept=1; " + earlier + " &");
  wait_for_running(earlier, 1);
  const Reply reply = in_shell("echo a; " + sleep, {{"timeoutMs", 500}});
  BOOST_TEST(reply.text("status") == "timeout");
  BOOST_TEST(reply.number("exitCode") == 137);
  BOOST_TEST(reply.text("stdout") == "a\n");
  BOOST_TEST(!ended(reply));
  BOOST_TEST(count_running(sleep) == 0);
  BOOST_TEST(count_running(earlier) == 1);
  BOOST_TEST(output_of("echo $kept") == "1\n");
}

BOOST_AUTO_TEST_CASE(a_timeout_ends_a_loop_in_the_shell_itself) {
  BOOST_TEST(in_shell("while [ -d \"$PWD\" ]; do :; done", {{"timeoutMs", 200}}).text("status") ==
             "timeout");
  BOOST_TEST(output_of("echo again") == "again\n");
}

BOOST_AUTO_TEST_CASE(the_id_stays_usable_after_cancelling) {
  const std::string sleep = unique_sleep();
  PendingCall pending = begin("execute_command", {{"command", sleep}, {"shellId", "main"}});
  wait_for_running(sleep, 1);
  pending.cancel();
  BOOST_TEST(pending.finish().code == "cancelled");
  wait_for_running(sleep, 0);
  BOOST_TEST(output_of("echo again") == "again\n");
}

BOOST_AUTO_TEST_CASE(a_timeout_inside_a_function_runs_nothing_more) {
  const Reply reply =
      run("f() { sleep 60; touch late; }; f; touch later", {{"shellId", "s"}, {"timeoutMs", 300}});
  BOOST_TEST(reply.text("status") == "timeout");
  BOOST_TEST(run("ls", {{"shellId", "s"}}).text("stdout") == "");
}

BOOST_AUTO_TEST_CASE(set_e_ends_the_shell_only_where_a_script_would_end) {
  run("set -e; kept=1", {{"shellId", "s"}});
  BOOST_TEST(run("test -f missing && echo found", {{"shellId", "s"}}).number("exitCode") == 1);
  BOOST_TEST(run("echo $kept", {{"shellId", "s"}}).text("stdout") == "1\n");
  BOOST_TEST(run("false; echo on", {{"shellId", "s"}}).flag("shellEnded"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
