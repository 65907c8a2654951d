// A real guest on this machine, with no backend around it.
#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <envhost/streams.hpp>
#include <future>

#include "guest/server/request_assembler.hpp"
#include "link/connection.hpp"
#include "link/program_transport.hpp"
#include "tests/conformance/fixture/machine.hpp"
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

// For frames that no Connection would send.
struct RawGuest {
  RawGuest() { BOOST_REQUIRE(await(wire::greeting)); }

  void send(wire::Type type, std::uint32_t call, std::string_view payload) const {
    std::string bytes;
    wire::encode({type, call, payload}, bytes);
    transport->write(bytes);
  }

  void request(std::uint32_t call, std::string_view operation, const json::object& given) const {
    send(wire::Type::request, call, wire::encode({operation, "{}", to_text(given), false, true}));
  }

  // False if the stream ends first.
  [[nodiscard]] bool await(std::string_view text) const {
    std::array<char, 4096> buffer{};
    for (std::string heard; heard.find(text) == std::string::npos;) {
      BOOST_REQUIRE(wait_for(transport->ready_fd(), POLLIN, after_ms(60'000)));
      const std::optional<std::size_t> count = transport->read(buffer);
      if (count == 0) {
        return false;
      }
      heard.append(buffer.data(), count.value_or(0));
    }
    return true;
  }

  test::TemporaryFolder folder;
  std::unique_ptr<link::Transport> transport = link::start_local_guest(test::guest_dir());
};

}  // namespace

BOOST_AUTO_TEST_SUITE(local_guest)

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

BOOST_AUTO_TEST_CASE(a_request_with_the_number_of_a_running_call_ends_the_stream) {
  const RawGuest guest;
  guest.request(1, "configure", to_object(wire::Configure{.workspace = guest.folder.path()}));
  BOOST_REQUIRE(guest.await("workingDirectory"));
  guest.request(2, "execute_command", {{"command", "echo first; sleep 600"}});
  BOOST_REQUIRE(guest.await("first"));
  guest.request(2, "execute_command", {{"command", "echo second"}});
  BOOST_TEST(!guest.await("second"));
}

BOOST_AUTO_TEST_CASE(too_many_unfinished_requests_end_the_stream) {
  const RawGuest guest;
  constexpr std::uint32_t most = guest::RequestAssembler::most_requests;
  for (std::uint32_t call = 1; call <= most; ++call) {
    guest.send(wire::Type::part, call, "x");
  }
  guest.request(most + 1, "list_files", {});
  BOOST_REQUIRE(guest.await("must be configure"));
  guest.send(wire::Type::part, most + 2, "x");
  BOOST_TEST(!guest.await("an answer"));
}

BOOST_AUTO_TEST_CASE(a_request_with_no_room_is_dropped_alone_and_frees_its_bytes) {
  using wire::Type;
  guest::RequestAssembler assembler{8};
  for (int round = 0; round < 2; ++round) {
    assembler.add({Type::part, 1, "aaaa"});
    assembler.add({Type::part, 2, "bbbb"});
    assembler.add({Type::part, 2, "b"});
    assembler.add({Type::part, 1, "aaa"});
    BOOST_TEST(assembler.finish({Type::request, 3, "in one frame"}).value_or("") == "in one frame");
    BOOST_TEST(assembler.finish({Type::request, 1, "z"}).value_or("") == "aaaaaaaz");
    BOOST_TEST(!assembler.finish({Type::request, 2, "b"}).has_value());
  }
}

BOOST_AUTO_TEST_SUITE_END()
