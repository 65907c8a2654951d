// Sends a request again when the server asks for that, or no answer came.
#pragma once

#include "http/client.hpp"
#include "threads/backoff.hpp"

namespace envhost::http_client {

// Obeys a Should-Retry header. Without one, true for 429, 502 to 504, and 500 with a Retry-After.
bool invites_retry(const Response& response);
std::optional<std::int64_t> retry_after_ms(const Response& response);

struct Retries {
  std::int64_t within_ms = 60'000;
  std::int64_t attempt_ms = 60'000;
  int most_answers = 10;
  int most_failures = 5;
  bool (*wanted)(const Response&) = invites_retry;
};

// The request must be safe to repeat. Returns the last response, or throws the last failure.
Response send_with_retries(Client& client, Request request, const Retries& retries = {});

}  // namespace envhost::http_client
