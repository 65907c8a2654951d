// Reading what E2B's servers answer, where any part may be missing.
#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <envhost/document.hpp>

#include "http/client.hpp"

namespace envhost::e2b {

// Empty if the text is no JSON object.
inline json::object object_in(std::string_view text) {
  try {
    return parse_object(text);
  } catch (const Error&) {
    return {};
  }
}

// Null if there is no object under that key.
inline const json::object* child(const json::object* parent, std::string_view key) {
  const json::value* value = parent != nullptr ? parent->if_contains(key) : nullptr;
  return value != nullptr ? value->if_object() : nullptr;
}

// Zero is left out on the wire.
inline std::int64_t number_at(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_int64() ? value->get_int64() : 0;
}

// A server may repeat the secret that it was sent.
inline std::string quoted_without(const std::string& secret, std::string text) {
  if (!secret.empty()) {
    boost::replace_all(text, secret, "...");
  }
  return in_quotes(text);
}

inline std::string complaint_in(const http_client::Response& response, const std::string& secret) {
  const std::string message{text_at(object_in(response.body), "message")};
  return "status " + std::to_string(response.status) +
         (message.empty() ? "" : ", " + quoted_without(secret, message));
}

inline Code code_of_http(int status) {
  switch (status) {
    case 400:
      return Code::invalid_argument;
    case 401:
    case 403:
      return Code::permission_denied;
    case 404:
      return Code::not_found;
    case 429:
      return Code::busy;
    case 500:
      return Code::internal;
    case 507:
      return Code::too_large;
    default:
      return Code::unavailable;
  }
}

}  // namespace envhost::e2b
