// Parses the bytes that a client sent into a JSON tree, or says why they cannot be parsed.
#pragma once

#include "host/mcp/jsonrpc.hpp"

namespace envhost::host::mcp {

// Finds the id of a message that cannot be parsed, so that its sender still gets an answer. Some
// clients put the id last, so it scans all of the message, in constant memory at any size and
// depth.
class IdScanner {
 public:
  void feed(std::string_view bytes) {
    for (const char byte : bytes) {
      if (!id_.is_null()) {
        return;
      }
      take(byte);
    }
  }

  // Null if none was found.
  [[nodiscard]] const json::value& id() const { return id_; }

 private:
  void take(char byte) {
    if (in_string_) {
      in_string_ = escaped_ || byte != '"';
      escaped_ = !escaped_ && byte == '\\';
    } else if (byte == '"') {
      in_string_ = true;
    } else if (depth_ == 1 && (byte == ',' || byte == '}')) {
      end_member();
      return;
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if (byte == '}' || byte == ']') {
      --depth_;
    }
    if (member_.size() < 2 * max_id_bytes) {
      member_ += byte;
    }
  }

  // member_ holds the start of an object with one member, like {"id": 7
  void end_member() {
    if (member_.find(R"("id")") != std::string::npos) {
      boost::system::error_code problem;
      const json::value tree = json::parse(member_ + '}', problem);
      const json::value* id = tree.is_object() ? tree.get_object().if_contains("id") : nullptr;
      if (id != nullptr && is_id(*id)) {
        id_ = *id;
      }
    }
    member_ = "{";
  }

  std::string member_;
  json::value id_;
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

struct Message {
  json::value tree{};  // if there is a fault, only the id or null
  std::optional<Fault> fault{};
  std::size_t size = 0;
  bool repaired = false;  // invalid UTF-8 or a lone surrogate was replaced by U+FFFD
};

Message parse_message(std::string_view text);

// Gathers one message from pieces. A message that is too large is only scanned for its id.
class MessageBuffer {
 public:
  void append(std::string_view bytes);
  [[nodiscard]] bool empty() const { return text_.empty() && !skipping_; }
  // Parses the message and empties the buffer.
  Message take();

 private:
  std::string text_;
  std::optional<IdScanner> skipping_;
};

}  // namespace envhost::host::mcp
