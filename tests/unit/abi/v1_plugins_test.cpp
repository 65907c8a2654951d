// Plugins built from the header of ABI 1.0 alone, in today's host.
#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <fstream>

#include "tests/conformance/fixture/subject.hpp"
#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {
namespace {

TestEnvironment open_with(const std::string& settings) {
  const TemporaryFolder folder;
  const std::string file = folder.path() + "/envhost.toml";
  std::ofstream{file} << "plugin_path = ['" << program_dir() << "/../test-lib/abi']\n" << settings;
  load_subject({.settings_file = file});
  return TestEnvironment{{.session = "old"}};
}

BOOST_AUTO_TEST_SUITE(v1_plugins)

BOOST_AUTO_TEST_CASE(a_backend_gets_its_setup) {
  TestEnvironment environment = open_with("pipeline = ['v1_backend']\nv1_backend.colour = 'red'");
  const Reply setup = environment.call("show_setup");
  BOOST_TEST(Reply{setup.fields.at("settings").as_object()}.text("colour") == "red");
  BOOST_TEST(setup.text("session") == "old");
  BOOST_TEST(setup.text("workspace") == environment.workspace_setting());
  BOOST_TEST(std::filesystem::equivalent(setup.text("guestDir"), guest_dir()));
}

BOOST_AUTO_TEST_CASE(arguments_and_bytes_pass_through_both_kinds) {
  TestEnvironment environment = open_with("pipeline = ['v1_middleware', 'v1_backend']");
  const std::string sent = random_bytes(100'000);
  std::string received;
  const Reply echo = environment.call("echo", {{"word", "hello"}},
                                      {.input = from(sent), .output = into(received)});
  BOOST_TEST(echo.text("word") == "hello");
  BOOST_TEST((received == sent));
}

BOOST_AUTO_TEST_CASE(a_backend_emits_events_and_hears_of_cancellation) {
  TestEnvironment environment = open_with("pipeline = ['v1_backend']");
  PendingCall pending = environment.begin("await_cancel", {});
  environment.wait_for_event("waiting", "for", "cancel");
  pending.cancel();
  const Reply reply = pending.finish();
  BOOST_TEST(reply.code == "cancelled");
  BOOST_TEST(reply.message == "the backend saw it");
}

BOOST_AUTO_TEST_CASE(a_middleware_guards_a_backend_of_today) {
  TestEnvironment environment = open_with("pipeline = ['v1_middleware', 'local']");
  BOOST_TEST(environment.call("stat_file", {{"path", "."}}).text("type") == "directory");
  const Reply refused = environment.attempt("write_file", {{"path", "a"}, {"content", "b"}});
  BOOST_TEST(refused.code == "permission_denied");
  BOOST_TEST(refused.message == "v1_middleware refuses changes");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace envhost::test
