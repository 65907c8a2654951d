// The frames on the stream between a backend and its guest.
// docs/internals/architecture.md has the format.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace envhost::wire {

// The guest's first bytes. Anything else is the complaint of whatever failed to start it.
inline constexpr std::string_view greeting = "envhost-guest 1\n";

inline constexpr std::size_t max_payload = std::size_t{64} * 1024;
// How many streamed bytes of one call may be under way in each direction.
inline constexpr std::size_t window = 8 * max_payload;

enum class Type : std::uint8_t {
  part,    // either way: the start of a request or result too long for one frame
  credit,  // either way: this many streamed bytes were taken
  // To the guest.
  request,
  input,
  input_end,
  cancel,
  // From the guest.
  data,
  stderr_data,
  progress,
  result,
  failure,     // a status byte, then the message
  event,       // belongs to no call: its type, a zero byte, then JSON
  descriptor,  // has no payload, and a socket comes with it
};

struct Frame {
  Type type;
  std::uint32_t call;
  std::string_view payload;
};

// Encodes only the header, which goes before the frame's payload.
std::string header_of(const Frame& frame);
// Appends one frame. The payload is at most max_payload.
void encode(const Frame& frame, std::string& bytes);

std::string credit_payload(std::size_t bytes);
std::size_t credit_in(std::string_view payload);

// Cuts a stream into frames, wherever its chunks end.
class Decoder {
 public:
  // Returns room for the next bytes of the stream. Call fill() with the count that was put there.
  std::span<char> space();
  void fill(std::size_t count) { end_ += count; }

  // The payload is valid until the next space(). Throws Error for a malformed frame.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

struct Request {
  std::string_view operation;
  std::string_view context;
  std::string_view arguments;
  bool has_input = false;
  bool streams = false;
};

std::string encode(const Request& request);
Request decode_request(std::string_view bytes);

// Sends a message of any length through `send`, a void(Frame), as parts and then a `last` frame.
template <class Send>
void send_message(Type last, std::uint32_t call, std::string_view message, const Send& send) {
  for (; message.size() > max_payload; message.remove_prefix(max_payload)) {
    send(Frame{Type::part, call, message.substr(0, max_payload)});
  }
  send(Frame{last, call, message});
}

}  // namespace envhost::wire
