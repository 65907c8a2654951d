// A real guest on this machine, with no backend around it.
#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <envhost/streams.hpp>
#include <future>

#include "conformance/fixture/machine.hpp"
#include "link/connection.hpp"
#include "link/program_transport.hpp"
#include "wire/configure.hpp"

using namespace envhost;

namespace {

struct LocalGuest {
  explicit LocalGuest(const StringMap& env = {}) {
    connection.call(Call{}.nested(wire::Configure{.workspace = folder.path(), .env = env}));
  }

  json::object run(const std::string& command, Sink* output = nullptr) {
    const Call call{.operation = "execute_command",
                    .arguments = json::object{{"command", command}},
                    .output = output};
    return parse_object(connection.call(call).text());
  }

  test::TemporaryFolder folder;
  link::Connection connection{link::start_local_guest(test::guest_dir()), {}, -1};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(local_guest)

BOOST_AUTO_TEST_CASE(a_servers_token_reaches_commands_only_by_the_env_setting) {
  const std::array names{"ENVHOST_TOKEN", "E2B_API_KEY", "ENVHOST_TOKEN_KIND"};
  for (const char* name : names) {
    ::setenv(name, "made-up", 1);
  }
  LocalGuest plain;
  LocalGuest explicit_env{StringMap{{"ENVHOST_TOKEN", "passed"}}};
  for (const char* name : names) {
    ::unsetenv(name);
  }
  // A command's parent is a keeper, which has the guest's environment.
  const std::string search = "{ env; tr '\\0' '\\n' < /proc/$PPID/environ; } | grep =made-up";
  BOOST_TEST(text_at(plain.run(search), "stdout") ==
             "ENVHOST_TOKEN_KIND=made-up\nENVHOST_TOKEN_KIND=made-up\n");
  BOOST_TEST(text_at(explicit_env.run("echo $ENVHOST_TOKEN"), "stdout") == "passed\n");
}

BOOST_AUTO_TEST_CASE(shutting_down_fails_a_running_command_instead_of_finishing_it) {
  LocalGuest guest;
  const Flag started;
  FunctionSink output{[&](Channel, std::string_view) { started.raise(); }};
  auto command = std::async(std::launch::async, [&] { guest.run("echo; sleep 600", &output); });
  BOOST_TEST(wait_for(started.fd(), POLLIN, after_ms(30'000)));
  try {
    guest.connection.call({.operation = wire::ShutDown::about.name});
  } catch (const Error&) {
    // It may end before it answers.
  }
  BOOST_CHECK_EXCEPTION(command.get(), Error,
                        [](const Error& error) { return error.code() == Code::unavailable; });
}

BOOST_AUTO_TEST_SUITE_END()
