// What a Kubernetes API server sends on an exec's WebSocket.
#include "api/exec_channels.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

namespace websocket = kubernetes::websocket;

struct Heard {
  std::string out;
  std::string err;
  std::optional<std::string> ping;
  std::optional<int> exit_code;
  std::string message;
  bool is_closed = false;

  bool operator==(const Heard&) const = default;
};

Heard hear(std::string_view bytes, Cut cut) {
  Heard heard;
  const MemoryWatch memory;
  kubernetes::ExecChannels channels;
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      channels.feed(pieces.next(), heard.out, heard.err);
      memory.require_under(128 * limits::kib + heard.out.capacity() + heard.err.capacity());
    }
    const kubernetes::Exec::Ending ending = channels.ending("no status");
    require(ending.exit_code.has_value() == ending.message.empty(),
            "an ending has an exit code or a reason");
    heard.exit_code = ending.exit_code;
    heard.message = ending.message;
  } catch (const Error& error) {
    heard.message = error.what();
  }
  heard.ping = channels.take_ping();
  heard.is_closed = channels.is_closed();
  require(!heard.ping || heard.ping->size() <= 125, "a ping fits a pong");
  return heard;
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
  same_however_cut(input, hear);

  const std::string_view output = input.substr(0, 70'000);
  const std::string frame = websocket::frame(websocket::Opcode::binary, {1, 2, 3, 4}, "\1", output);
  require(hear(unmasked(frame, 1 + output.size()), Cut::seldom).out == output,
          "what is encoded decodes");
}

}  // namespace envhost::fuzz
