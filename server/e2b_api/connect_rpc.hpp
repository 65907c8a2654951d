// The Connect protocol with its JSON codec, as a server.
#pragma once

#include "server/http/exchange.hpp"

namespace envhost::server::e2b {

inline constexpr std::string_view stream_type = "application/connect+json";
inline constexpr std::size_t largest_message = 32 * limits::mib;

// The next message of a request's stream. Empty at its end.
std::optional<json::object> read_message(Source& body);

// Plans a stream of responses. Once it has begun, `keepalive` is sent after each silence.
void plan_responses(http::Exchange& exchange, std::string_view keepalive = {});
// `message` is JSON.
std::string framed(std::string_view message);
void end_responses(http::Exchange& exchange);

// The error is the last frame of a stream, or else the whole response.
void send_rpc_error(http::Exchange& exchange, const http::HttpError& failure);

// Connect-Timeout-Ms, if there is a limit.
std::optional<std::int64_t> timeout_ms_of(const http::RequestHead& head);
http::HttpError deadline_exceeded();

// Returns how long the next wait may last. Throws deadline_exceeded once the deadline has passed.
std::int64_t wait_ms_until(Deadline deadline);

}  // namespace envhost::server::e2b
