// Finds the id of a message that cannot be parsed, so that its sender is not left waiting.
#pragma once

#include "host/mcp/jsonrpc.hpp"

namespace envhost::host::mcp {

// Works in flat memory at any size and depth, which a JSON parser does not. Some clients put the
// id last.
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

}  // namespace envhost::host::mcp
