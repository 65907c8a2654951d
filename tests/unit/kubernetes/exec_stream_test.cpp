#include "api/exec_stream.hpp"

#include <thread>

#include "samples.hpp"

using namespace envhost;
using namespace envhost::kubernetes;
using namespace envhost::test;
using namespace std::literals;

namespace {

// The server's end of a connection.
struct Peer {
  std::string to_client;
  std::string from_client;
  std::size_t room = std::string::npos;
  bool has_closed = false;

  // Each frame so far, as its opcode and its unmasked payload.
  [[nodiscard]] std::vector<std::pair<int, std::string>> frames() const {
    std::vector<std::pair<int, std::string>> all;
    for (std::size_t at = 0; at < from_client.size();) {
      const auto next = [&] { return static_cast<unsigned char>(from_client.at(at++)); };
      const int opcode = next() - 0x80;
      std::size_t size = next() - 0x80;
      for (int more = size < 126 ? 0 : (std::exchange(size, 0) == 126 ? 2 : 8); more > 0; --more) {
        size = size * 256 + next();
      }
      const std::array mask{next(), next(), next(), next()};
      std::string& payload = all.emplace_back(opcode, "").second;
      for (std::size_t index = 0; index < size; ++index) {
        payload += static_cast<char>(next() ^ mask[index % 4]);
      }
    }
    return all;
  }
};

class PeerStream : public http_client::Stream {
 public:
  explicit PeerStream(Peer& peer) : peer_{peer} {}
  [[nodiscard]] int fd() const override { return -1; }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    const std::size_t count = peer_.to_client.copy(buffer.data(), buffer.size());
    peer_.to_client.erase(0, count);
    return count > 0 || peer_.has_closed ? std::optional{count} : std::nullopt;
  }

  std::size_t write(std::string_view bytes) override {
    if (peer_.has_closed) {
      throw http_client::Failure{"lost", http_client::Failure::Cause::other, true};
    }
    bytes = bytes.substr(0, peer_.room);
    peer_.from_client += bytes;
    peer_.room -= bytes.size();
    return bytes.size();
  }

 private:
  Peer& peer_;
};

struct Connected {
  Peer peer;
  std::string out;
  std::string err;

  ExecStream open(const std::string& version = "v5", Heartbeat heartbeat = {},
                  const std::string& early = "", const std::string& key = "key") {
    return {{{101,
              {{"sec-websocket-accept", websocket::accept_key(key)},
               {"sec-websocket-protocol", version + ".channel.k8s.io"}},
              early},
             std::make_unique<PeerStream>(peer)},
            "key",
            heartbeat};
  }
};

using Frames = std::vector<std::pair<int, std::string>>;

}  // namespace

BOOST_FIXTURE_TEST_SUITE(exec_stream, Connected)

BOOST_AUTO_TEST_CASE(a_wrong_handshake_is_refused) {
  check_says(error_of([&] { open("v5", {}, "", "other"); }), "no WebSocket handshake");
  check_says(error_of([&] { open("v3"); }), "v3.channel.k8s.io");
}

BOOST_AUTO_TEST_CASE(only_v5_says_that_input_has_ended) {
  for (const auto& [version, expected] :
       {std::pair{"v5", Frames{{2, "\0ab"s}, {2, "\xff\0"s}}}, {"v4", Frames{{2, "\0ab"s}}}}) {
    peer = {};
    ExecStream exec = open(version);
    exec.send("a");
    exec.send("b");
    exec.end_input();
    exec.advance(out, err);
    BOOST_CHECK(peer.frames() == expected);
  }
}

BOOST_AUTO_TEST_CASE(large_input_is_cut_into_messages_and_a_pong_passes_between_them) {
  ExecStream exec = open();
  std::string input;
  for (int number = 0; input.size() < 900'000; ++number) {
    input += std::to_string(number);
  }
  exec.send(input);
  peer.to_client = server_frame(0x89, "hello");
  while (exec.queued_bytes() > 0) {
    BOOST_TEST((exec.poll_request().events & POLLOUT) != 0);
    peer.room = 70'001;
    exec.advance(out, err);
  }
  BOOST_TEST(exec.poll_request().events == POLLIN);
  const Frames frames = peer.frames();
  BOOST_CHECK(frames.at(1) == std::pair(10, "hello"s));
  std::string sent;
  for (const auto& [opcode, payload] : frames) {
    BOOST_TEST(payload.size() <= 256U * 1024);
    sent += opcode == 2 ? payload.substr(1) : "";
  }
  BOOST_CHECK(sent == input);
}

BOOST_AUTO_TEST_CASE(much_output_comes_in_turns_and_before_the_ending) {
  ExecStream exec = open("v5", {}, on_channel(2, "early"));
  peer.to_client = on_channel(1, std::string(1'500'000, 'x')) +
                   on_channel(3, R"({"status":"Success"})") + server_frame(0x88, "");
  exec.advance(out, err);
  BOOST_TEST(!exec.outcome());
  const Clock::time_point due = exec.next_due();
  BOOST_CHECK(due <= Clock::now());
  exec.advance(out, err);
  BOOST_TEST(out.size() == 1'500'000U);
  BOOST_TEST(err == "early");
  BOOST_CHECK(exec.outcome().value().exit_code == 0);
  BOOST_CHECK(peer.frames() == (Frames{{8, ""}}));
}

BOOST_AUTO_TEST_CASE(a_failed_send_does_not_lose_the_exit_code) {
  ExecStream exec = open();
  peer = {.to_client = on_channel(3, R"({"status":"Success"})"), .has_closed = true};
  exec.send("unwanted");
  exec.advance(out, err);
  BOOST_CHECK(exec.outcome().value().exit_code == 0);
}

BOOST_AUTO_TEST_CASE(a_malformed_stream_is_an_ending_that_keeps_the_output_before_it) {
  ExecStream exec = open();
  peer.to_client = on_channel(1, "good") + "HTTP/1.1 502 Bad Gateway";
  exec.advance(out, err);
  BOOST_TEST(out == "good");
  BOOST_TEST(!exec.outcome().value().exit_code);
  check_says(exec.outcome()->message, "WebSocket");
}

BOOST_AUTO_TEST_CASE(answered_pings_keep_it_open_and_silence_ends_it) {
  ExecStream exec = open("v5", {2ms, 6ms});
  while (peer.frames().size() < 10) {
    peer.to_client = server_frame(0x8a, "");
    std::this_thread::sleep_until(exec.next_due());
    exec.advance(out, err);
    BOOST_REQUIRE(!exec.outcome());
  }
  BOOST_CHECK(peer.frames() == Frames(10, {9, ""}));
  for (int turn = 0; turn < 10 && !exec.outcome(); ++turn) {
    std::this_thread::sleep_until(exec.next_due());
    exec.advance(out, err);
  }
  check_says(exec.outcome().value().message, "stopped answering");
}

BOOST_AUTO_TEST_SUITE_END()
