// Quoting what E2B's servers answer.
#pragma once

#include <boost/algorithm/string/replace.hpp>

#include "http/client.hpp"
#include "text/json_path.hpp"

namespace envhost::e2b {

// A server may repeat the secret that it was sent.
inline std::string quoted_without(const std::string& secret, std::string text) {
  if (!secret.empty()) {
    boost::replace_all(text, secret, "...");
  }
  return in_quotes(text);
}

inline std::string complaint_in(const http_client::Response& response, const std::string& secret) {
  const std::string message = string_at(parse_or_null(response.body), {"message"});
  return "status " + std::to_string(response.status) +
         (message.empty() ? "" : ", " + quoted_without(secret, message));
}

}  // namespace envhost::e2b
