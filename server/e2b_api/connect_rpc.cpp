#include "server/e2b_api/connect_rpc.hpp"

#include <boost/endian/conversion.hpp>

namespace envhost::server::e2b {
namespace {

constexpr std::size_t prefix_size = 5;
constexpr char last_frame = 2;
constexpr std::int64_t default_keepalive_seconds = 90;

struct RpcCode {
  const char* name;
  int status;
};

RpcCode rpc_code_of(const http::HttpError& failure) {
  static const std::map<int, RpcCode> by_status{
      {400, {"invalid_argument", 400}},   {401, {"unauthenticated", 401}},
      {403, {"permission_denied", 403}},  {404, {"not_found", 404}},
      {408, {"deadline_exceeded", 504}},  {409, {"invalid_argument", 400}},
      {413, {"resource_exhausted", 429}}, {429, {"resource_exhausted", 429}},
      {502, {"unavailable", 503}},        {503, {"unavailable", 503}},
      {504, {"deadline_exceeded", 504}}};
  if (failure.code() == Code::unsupported) {
    return {"unimplemented", 501};
  }
  if (failure.code() == Code::already_exists) {
    return {"already_exists", 409};
  }
  if (failure.code() == Code::cancelled && failure.http_status() == 409) {
    return {"canceled", 499};
  }
  const auto found = by_status.find(failure.http_status());
  return found != by_status.end() ? found->second : RpcCode{"internal", 500};
}

// Returns false if the stream ended first.
bool read_exactly(Source& body, std::string& into, std::size_t size) {
  // `into` grows as bytes arrive, since announcing a large size costs a client nothing.
  std::array<char, 16384> buffer;
  while (into.size() < size) {
    const std::size_t count =
        body.read(std::span{buffer}.first(std::min(buffer.size(), size - into.size())));
    if (count == 0) {
      return false;
    }
    into.append(buffer.data(), count);
  }
  return true;
}

std::string frame_with(char flags, std::string_view message) {
  std::array<unsigned char, prefix_size> prefix{static_cast<unsigned char>(flags)};
  boost::endian::store_big_u32(&prefix[1], static_cast<std::uint32_t>(message.size()));
  return std::string{prefix.begin(), prefix.end()}.append(message);
}

}  // namespace

std::optional<json::object> read_message(Source& body) {
  std::string prefix;
  std::string message;
  if (read_exactly(body, prefix, prefix_size)) {
    const std::size_t size =
        boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&prefix[1]));
    if (prefix[0] != 0) {
      throw Error{Code::invalid_argument, "a message must be uncompressed, with no flag set"};
    }
    if (size > largest_message) {
      throw Error{Code::too_large, "a message can have at most 32 MiB; send it in pieces"};
    }
    if (read_exactly(body, message, size)) {
      return parse_object(message);
    }
  }
  if (!prefix.empty()) {
    throw Error{Code::invalid_argument, "the request ended in the middle of a message"};
  }
  return {};
}

std::string framed(std::string_view message) { return frame_with(0, message); }

void plan_responses(http::Exchange& exchange, std::string_view keepalive) {
  const std::int64_t seconds = http::count_in(exchange.head().header("keepalive-ping-interval"))
                                   .value_or(default_keepalive_seconds);
  exchange.responder().plan_stream(
      {.head = {.content_type = std::string{stream_type}},
       .heartbeat = keepalive.empty() ? "" : framed(keepalive),
       .heartbeat_ms = 1000 * std::clamp<std::int64_t>(seconds, 1, default_keepalive_seconds),
       // The SDKs leave a background command's stream unread until somebody waits for it.
       .stall_ms = limits::timeout_ms});
}

void end_responses(http::Exchange& exchange) {
  exchange.responder().finish_stream(frame_with(last_frame, "{}"));
}

void send_rpc_error(http::Exchange& exchange, const http::HttpError& failure) {
  const RpcCode code = rpc_code_of(failure);
  const json::object error{{"code", code.name}, {"message", failure.what()}};
  if (exchange.head().media_type() != stream_type) {
    exchange.send(http::json_response(code.status, error));
    return;
  }
  if (exchange.responder().withdraw_stream()) {
    plan_responses(exchange);
  }
  exchange.responder().finish_stream(
      frame_with(last_frame, to_text(json::object{{"error", error}})));
}

std::optional<std::int64_t> timeout_ms_of(const http::RequestHead& head) {
  const std::int64_t given = http::count_in(head.header("connect-timeout-ms")).value_or(0);
  return given > 0 ? std::optional{std::min(given, limits::timeout_ms)} : std::nullopt;
}

http::HttpError deadline_exceeded() { return {504, Code::cancelled, "context deadline exceeded"}; }

std::int64_t wait_ms_until(Deadline deadline) {
  if (!deadline) {
    return limits::wait_ms;
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count();
  if (left <= 0) {
    throw deadline_exceeded();
  }
  return std::min<std::int64_t>(left, limits::wait_ms);
}

}  // namespace envhost::server::e2b
