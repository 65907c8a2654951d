// From the bytes that a client sent to a JSON tree, or the reason why there is none.
#pragma once

#include "host/mcp/id_scanner.hpp"

namespace envhost::host::mcp {

struct Message {
  json::value tree{};  // with a fault, only the id, or null
  std::optional<Fault> fault{};
  std::size_t size = 0;
  bool repaired = false;  // U+FFFD stands where it had invalid UTF-8 or a lone surrogate
};

Message parse_message(std::string_view text);

// Gathers one message from pieces. What is too large is skipped, not kept.
class MessageBuffer {
 public:
  void append(std::string_view bytes);
  [[nodiscard]] bool empty() const { return text_.empty() && !skipping_; }
  // Leaves it empty.
  Message take();

 private:
  std::string text_;
  std::optional<IdScanner> skipping_;
};

}  // namespace envhost::host::mcp
