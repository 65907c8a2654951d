// The frames of RFC 6455, from the client's side. There is no I/O here.
#pragma once

#include <array>
#include <envhost/limits.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::kubernetes::websocket {

inline constexpr std::uint64_t max_incoming_bytes = 16 * limits::mib;  // of one message

enum class Opcode : std::uint8_t {
  continuation = 0,
  text = 1,
  binary = 2,
  close = 8,
  ping = 9,
  pong = 10,
};

using Mask = std::array<char, 4>;

// Encodes one whole message, whose payload is `first` and then `rest`.
std::string frame(Opcode opcode, Mask mask, std::string_view first, std::string_view rest = {});

// What the server must answer to this Sec-WebSocket-Key.
std::string accept_key(std::string_view key);

// A whole control frame, or some bytes of a binary message.
struct Piece {
  Opcode opcode;
  std::string_view bytes;  // valid until the next call, and while the input lives
  bool starts_message = false;
};

// Passes a message on as it arrives, and so buffers only a frame header and a control frame.
class Reader {
 public:
  // Consumes the front of `input`, and returns nothing once it is used up. Throws at a bad frame.
  std::optional<Piece> next(std::string_view& input);

 private:
  [[nodiscard]] std::size_t head_size() const;
  void begin_frame();

  std::string head_;
  std::optional<Opcode> opcode_;  // while in a frame's payload
  std::uint64_t left_ = 0;
  std::string control_;
  bool awaits_fragment_ = false;
  std::uint64_t message_bytes_ = 0;
  bool is_message_new_ = false;
};

}  // namespace envhost::kubernetes::websocket
