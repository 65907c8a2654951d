// What a Kubernetes API server sends on an exec's WebSocket.
#include "api/exec_channels.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

namespace websocket = kubernetes::websocket;

struct Received {
  std::string out;
  std::string err;
  std::optional<std::string> ping;
  std::optional<int> exit_code;
  std::string message;
  bool is_closed = false;

  bool operator==(const Received&) const = default;
};

Received receive(std::string_view bytes, Cut cut) {
  Received received;
  const MemoryWatch memory;
  kubernetes::ExecChannels channels;
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      channels.feed(pieces.next(), received.out, received.err);
      memory.require_under(128 * limits::kib + received.out.capacity() + received.err.capacity());
    }
    const kubernetes::Exec::Outcome outcome = channels.outcome("no status");
    require(outcome.exit_code.has_value() == outcome.message.empty(),
            "an ending has an exit code or a reason");
    received.exit_code = outcome.exit_code;
    received.message = outcome.message;
  } catch (const Error& error) {
    received.message = error.what();
  }
  received.ping = channels.take_ping();
  received.is_closed = channels.is_closed();
  require(!received.ping || received.ping->size() <= 125, "a ping fits a pong");
  return received;
}

// A client's frame as a server would send it: with no mask.
std::string unmasked(std::string frame, std::size_t payload_size) {
  const std::size_t payload_at = frame.size() - payload_size;
  const char* mask = &frame[payload_at - 4];
  char* payload = frame.data() + payload_at;
  for (std::size_t index = 0; index < payload_size; ++index) {
    payload[index] ^= mask[index % 4];
  }
  frame[1] &= 0x7f;
  return frame.erase(payload_at - 4, 4);
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, receive);

  const std::string_view output = input.substr(0, 70'000);
  const std::string frame = websocket::frame(websocket::Opcode::binary, {1, 2, 3, 4}, "\1", output);
  require(receive(unmasked(frame, 1 + output.size()), Cut::seldom).out == output,
          "what is encoded decodes");
}

}  // namespace envhost::fuzz
