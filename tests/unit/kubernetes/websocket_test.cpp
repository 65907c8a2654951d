#include "api/exec_channels.hpp"
#include "samples.hpp"

using namespace envhost;
using namespace envhost::kubernetes;
using namespace envhost::test;
using namespace std::string_literals;
using websocket::Opcode;

namespace {

struct Received {
  ExecChannels channels;
  std::string out;
  std::string err;

  explicit Received(std::string_view bytes, std::size_t step = std::string::npos) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(step, bytes.size()))) {
      channels.feed(bytes.substr(0, step), out, err);
    }
  }
};

Exec::Outcome outcome_after(const std::string& status) {
  return Received{on_channel(3, status)}.channels.outcome("cut");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(frames)

BOOST_AUTO_TEST_CASE(the_examples_of_rfc_6455_come_out) {
  BOOST_TEST(websocket::accept_key("dGhlIHNhbXBsZSBub25jZQ==") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  BOOST_TEST(websocket::frame(Opcode::text, {'\x37', '\xfa', '\x21', '\x3d'}, "H", "ello") ==
             "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
}

BOOST_AUTO_TEST_CASE(each_size_takes_its_shortest_form_and_is_masked_throughout) {
  for (const auto& [size, head] : {std::pair{125, "\x82\xfd"s},
                                   {126, "\x82\xfe\x00\x7e"s},
                                   {65535, "\x82\xfe\xff\xff"s},
                                   {65536, "\x82\xff\0\0\0\0\0\x01\0\0"s}}) {
    std::string expected = head + "abcd";
    for (int index = 0; index < size; ++index) {
      expected += "ABCD"[index % 4];
    }
    BOOST_CHECK(websocket::frame(Opcode::binary, {'a', 'b', 'c', 'd'}, std::string(size, ' ')) ==
                expected);
  }
}

BOOST_AUTO_TEST_CASE(fragments_and_control_frames_are_read_however_the_bytes_are_cut) {
  const std::string large(70'000, 'x');
  const std::string stream = on_channel(1, "") + server_frame(0x82, "") + server_frame(0x02, "") +
                             server_frame(0x00, "\1one ") + server_frame(0x89, "ping") +
                             server_frame(0x8a, "") + server_frame(0x80, "\2two ") +
                             on_channel(2, std::string(300, 'e')) + on_channel(9, "unknown") +
                             on_channel(1, large) + server_frame(0x88, "") + on_channel(1, "late");
  for (const std::size_t step : {1, 2, 3, 7, 4096, 100'000}) {
    Received received{stream, step};
    BOOST_CHECK(received.out == "one \2two " + large);
    BOOST_TEST(received.err == std::string(300, 'e'));
    BOOST_TEST(received.channels.take_ping().value_or("") == "ping");
    BOOST_TEST(received.channels.is_closed());
  }
}

BOOST_AUTO_TEST_CASE(frames_that_break_the_rules_are_refused) {
  for (const auto& one : {std::pair{"\xc2\x00"s, "reserved bit"},
                          {"\x82\x81"s, "masked"},
                          {"\x81\x00"s, "not binary"},
                          {"\x8b\x00"s, "not binary"},
                          {"\x80\x00"s, "out of order"},
                          {"\x02\x00\x82\x00"s, "out of order"},
                          {"\x09\x00"s, "control frame"},
                          {"\x89\x7e\x00\x7e"s, "control frame"},
                          {"\x82\x7f" + std::string(8, '\xff'), "16 MiB"},
                          {"\x02\x01\x01\x80\x7f\0\0\0\0\x01\0\0\0"s, "16 MiB"},
                          {on_channel(3, std::string(65537, ' ')), "64 KiB"}}) {
    check_says(error_of([&] { const Received received{one.first}; }), one.second);
  }
}

BOOST_AUTO_TEST_CASE(only_a_status_gives_an_exit_code) {
  BOOST_CHECK(outcome_after(R"({"status":"Success"})").exit_code == 0);
  BOOST_CHECK(outcome_after(R"({"status":"Failure","details":{"causes":[{"reason":"Other"},
                               {"reason":"ExitCode","message":"137"}]}})")
                  .exit_code == 137);
  for (const char* status : {"", "[]", R"({"status":"Succ)", R"({"details":{"causes":3}})",
                             R"({"details":{"causes":[{"reason":"ExitCode","message":"1x"}]}})"}) {
    BOOST_TEST(!outcome_after(status).exit_code, status);
  }
  BOOST_TEST(outcome_after("").message == "cut");
  BOOST_TEST(outcome_after(R"({"status":"Failure","message":"no sh"})").message == "no sh");
}

BOOST_AUTO_TEST_SUITE_END()
