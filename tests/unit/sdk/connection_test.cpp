// The host's end of a stream, against a guest that misbehaves.
#include "link/connection.hpp"

#include <sys/socket.h>

#include <boost/test/unit_test.hpp>
#include <envhost/streams.hpp>
#include <future>
#include <thread>

using namespace envhost;

namespace {

struct ScriptedGuest {
  ScriptedGuest() {
    std::array<int, 2> ends{};
    BOOST_REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    host_end.reset(ends[0]);
    guest_end.reset(ends[1]);
  }

  link::Connection connect() {
    return {std::make_unique<link::SocketTransport>(std::move(host_end)),
            {.on_event = [](std::string_view, const json::object&) {},
             .on_loss = [this](const std::string& reason) { loss.set_value(reason); }},
            -1};
  }

  // Waits for the first call, and answers it with these bytes.
  std::string failure_after(const std::string& answer, Sink* sink = nullptr) {
    write_all(guest_end.get(), wire::greeting);
    link::Connection connection = connect();
    const std::jthread guest{[&] {
      wait_for(guest_end.get(), POLLIN);
      ::send(guest_end.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      ::shutdown(guest_end.get(), SHUT_WR);
    }};
    try {
      connection.call({.operation = "anything", .output = sink});
    } catch (const Error& error) {
      BOOST_TEST(name_of(error.code()) == "unavailable");
      return error.what();
    }
    return "no failure";
  }

  Fd host_end;
  Fd guest_end;
  std::promise<std::string> loss;
};

std::string frame(wire::Type type, std::string_view payload) {
  std::string bytes;
  wire::encode({type, 1, payload}, bytes);
  return bytes;
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(connection, ScriptedGuest)

BOOST_AUTO_TEST_CASE(a_failed_start_is_reported_in_its_own_words) {
  write_all(guest_end.get(), "exec format error\n");
  guest_end.reset();
  BOOST_CHECK_EXCEPTION(connect(), Error,
                        [](const Error& error) { return has(error.what(), "exec format error"); });
}

BOOST_AUTO_TEST_CASE(another_version_is_refused) {
  write_all(guest_end.get(), "envhost-guest 2\n");
  BOOST_CHECK_EXCEPTION(connect(), Error,
                        [](const Error& error) { return has(error.what(), "envhost-guest 2"); });
}

BOOST_AUTO_TEST_CASE(an_oversized_frame_ends_the_stream) {
  BOOST_TEST(has(failure_after(std::string(9, '\x7F')), "too large"));
}

BOOST_AUTO_TEST_CASE(a_frame_of_the_wrong_direction_ends_the_stream) {
  BOOST_TEST(has(failure_after(frame(wire::Type::request, "x")), "only the host"));
}

BOOST_AUTO_TEST_CASE(an_empty_event_ends_the_stream) {
  BOOST_TEST(has(failure_after(frame(wire::Type::event, "")), "not valid JSON"));
}

BOOST_AUTO_TEST_CASE(a_stream_cut_inside_a_result_is_no_result) {
  BOOST_TEST(has(failure_after(frame(wire::Type::part, "{}")), "has ended"));
}

BOOST_AUTO_TEST_CASE(no_result_is_taken_after_a_bad_frame) {
  const Flag losing;
  const Flag call_ended;
  // A slow listener, as one that asks an engine for the reason.
  const auto on_loss = [&](const std::string& /*reason*/) {
    losing.raise();
    wait_for(call_ended.fd(), POLLIN, after_ms(100));
  };
  write_all(guest_end.get(), wire::greeting);
  link::Connection connection{
      std::make_unique<link::SocketTransport>(std::move(host_end)),
      {.on_event = [](std::string_view, const json::object&) {}, .on_loss = on_loss},
      -1};
  write_all(guest_end.get(), frame(wire::Type::event, "") + frame(wire::Type::result, "{}"));
  BOOST_REQUIRE(wait_for(losing.fd(), POLLIN, after_ms(30'000)));
  ::send(guest_end.get(), "x", 1, MSG_NOSIGNAL);  // wakes the caller
  BOOST_CHECK_EXCEPTION(connection.call({.operation = "anything"}), Error,
                        [](const Error& error) { return has(error.what(), "not valid JSON"); });
  call_ended.raise();
}

BOOST_AUTO_TEST_CASE(output_beyond_its_credit_is_not_buffered) {
  std::string flood;
  while (flood.size() < 4 * wire::window) {
    flood += frame(wire::Type::data, std::string(wire::max_payload, 'x'));
  }
  const std::future<std::string> lost = loss.get_future();
  FunctionSink stalled{[&](Channel, std::string_view) { lost.wait(); }};
  BOOST_TEST(has(failure_after(flood, &stalled), "beyond its credit"));
}

BOOST_AUTO_TEST_SUITE_END()
