// Sorts what an exec's server sends into output, errors and the outcome. There is no I/O here.
#pragma once

#include "api/exec.hpp"
#include "api/websocket.hpp"

namespace envhost::kubernetes {

// The first byte of each message.
enum class Channel : std::uint8_t { input = 0, output = 1, errors = 2, status = 3, close = 255 };

class ExecChannels {
 public:
  // Bytes may be cut anywhere. Throws Error if they break the protocol.
  void feed(std::string_view bytes, std::string& out, std::string& err);

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  // Returns the payload of the last ping, and forgets it.
  std::optional<std::string> take_ping() { return std::exchange(ping_, {}); }
  // Reads the outcome from the server's Status. Without a Status, `otherwise` is the message.
  [[nodiscard]] Exec::Outcome outcome(std::string otherwise) const;

 private:
  void take(websocket::Piece piece, std::string& out, std::string& err);

  websocket::Reader reader_;
  Channel channel_ = Channel::input;
  std::string status_;
  std::optional<std::string> ping_;
  bool is_closed_ = false;
};

}  // namespace envhost::kubernetes
