// The Connect protocol with its JSON codec, as a server.
#pragma once

#include <envhost/call.hpp>

#include "server/http/exchange.hpp"

namespace envhost::host::e2b {

inline constexpr std::string_view stream_type = "application/connect+json";
inline constexpr std::size_t largest_message = 32 * limits::mib;

// The next message of a request's stream. Empty at its end.
std::optional<json::object> read_message(Source& body);

// Begins a stream of answers. `keepalive` goes out whenever it has been silent, once it has begun.
void plan_answers(http::Exchange& exchange, std::string_view keepalive = {});
// `message` is JSON.
std::string framed(std::string_view message);
void end_answers(http::Exchange& exchange);

// In a stream it is the last frame, and otherwise the whole answer.
void send_rpc_error(http::Exchange& exchange, const http::Refusal& refusal);

// Connect-Timeout-Ms, if there is a limit.
std::optional<std::int64_t> timeout_ms_of(const http::RequestHead& head);
http::Refusal deadline_exceeded();

// Of a wait that must end by the deadline. Throws deadline_exceeded once that has passed.
std::int64_t wait_ms_until(Deadline deadline);

}  // namespace envhost::host::e2b
