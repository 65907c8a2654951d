// JSON-RPC 2.0 replies. They are put together as text, so a large result is printed only once.
#pragma once

#include <envhost/document.hpp>

#include "host/core/validator.hpp"
#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {

enum class FaultCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  header_mismatch = -32020,
  unsupported_version = -32022,
};

// A JSON-RPC error: a mistake in the protocol, as opposed to a failed tool.
struct Fault {
  FaultCode code;
  std::string message;
  json::object data{};
};

// Whether the value is a valid request id. Progress tokens follow the same rule.
inline bool is_id(const json::value& value) {
  return value.is_int64() || value.is_uint64() ||
         (value.is_string() && value.get_string().size() <= max_id_bytes);
}

using host::object_at;

// `members` is the text between the result's braces.
inline std::string result_reply(const json::value& id, std::string_view members) {
  std::string reply = R"({"jsonrpc":"2.0","id":)" + to_text(id) + R"(,"result":{)";
  reply.reserve(reply.size() + members.size() + sizeof "}}\n");
  reply += members;
  reply += "}}";
  return reply;
}

inline std::string members_of(const json::object& object) {
  const std::string text = to_text(object);
  return text.substr(1, text.size() - 2);
}

inline std::string fault_reply(const json::value& id, const Fault& fault) {
  json::object error;
  error["code"] = static_cast<int>(fault.code);
  error["message"] = fault.message;
  if (!fault.data.empty()) {
    error["data"] = fault.data;
  }
  return R"({"jsonrpc":"2.0","id":)" + to_text(id) + R"(,"error":)" + to_text(error) + "}";
}

// The whole number under a key; 0 if there is none.
inline std::int64_t number_at(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  boost::system::error_code not_whole;
  return value != nullptr ? value->to_number<std::int64_t>(not_whole) : 0;
}

inline bool is_set(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr && *value == true;
}

}  // namespace envhost::host::mcp
