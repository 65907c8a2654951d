#include "server/http/request_reader.hpp"

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cstring>

namespace envhost::server::http {
namespace {

namespace beast = boost::beast::http;

constexpr std::size_t buffer_bytes = 64 * 1024;

HttpError malformed(const std::string& how) {
  return {400, Code::invalid_argument, "the request is not valid HTTP/1.1: " + how};
}

}  // namespace

struct RequestReader::Parser : beast::request_parser<beast::buffer_body> {};

RequestReader::RequestReader(Socket& socket, std::int64_t max_header_bytes)
    : socket_{socket},
      max_header_bytes_{max_header_bytes},
      buffer_{std::make_unique_for_overwrite<char[]>(buffer_bytes)} {}  // NOLINT(*-avoid-c-arrays)

RequestReader::~RequestReader() = default;

// Returns false if the parser needs more input.
bool RequestReader::feed() {
  if (unread_.empty() || is_starved_) {
    return false;
  }
  boost::system::error_code problem;
  unread_.remove_prefix(parser_->put(boost::asio::buffer(unread_.data(), unread_.size()), problem));
  is_starved_ = problem == beast::error::need_more;
  if (problem == beast::error::header_limit || (is_starved_ && unread_.size() == buffer_bytes)) {
    throw HttpError{413, Code::too_large,
                    "the request's header is over " + std::to_string(max_header_bytes_) +
                        " bytes; shorten it, or raise [server] max_header_size"};
  }
  if (problem && !is_starved_ && problem != beast::error::need_buffer) {
    throw malformed(problem.message());
  }
  return !is_starved_;
}

// Returns false at the end of the stream.
bool RequestReader::refill(Deadline deadline, int cancel_fd) {
  if (!unread_.empty()) {
    std::memmove(buffer_.get(), unread_.data(), unread_.size());
  }
  unread_ = {buffer_.get(), unread_.size()};
  const std::size_t count = socket_.read(
      std::span{buffer_.get(), buffer_bytes}.subspan(unread_.size()), deadline, cancel_fd);
  unread_ = {buffer_.get(), unread_.size() + count};
  is_starved_ = false;
  return count > 0;
}

std::optional<RequestHead> RequestReader::read_head(Deadline deadline) {
  parser_ = std::make_unique<Parser>();
  parser_->header_limit(static_cast<std::uint32_t>(max_header_bytes_));
  parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
  if (unread_.empty() && !socket_.has_buffered() && !wait_for(socket_.fd(), POLLIN, deadline)) {
    return {};
  }
  while (!parser_->is_header_done()) {
    // Some clients end a body with a line break that Content-Length does not count.
    while (!parser_->got_some() && (unread_.starts_with('\r') || unread_.starts_with('\n'))) {
      unread_.remove_prefix(1);
    }
    if (!feed() && !refill(deadline, -1)) {
      return {};
    }
  }
  const auto& message = parser_->get();
  RequestHead head{.method = std::string{message.method_string()},
                   .target = std::string{message.target()}};
  for (const auto& field : message) {
    head.headers.emplace_back(lower_case(field.name_string()), field.value());
  }
  // Ambiguous headers are refused, since a proxy in front might see another body or host.
  const std::size_t codings = message.count(beast::field::transfer_encoding);
  if (codings > 1 || (codings == 1 && lower_case(head.header("transfer-encoding")) != "chunked")) {
    throw malformed("the only Transfer-Encoding taken is chunked");
  }
  if (const std::size_t hosts = message.count(beast::field::host);
      hosts > 1 || (hosts == 0 && takes_chunks())) {
    throw malformed("it must have one Host header");
  }
  head.split_target();
  return head;
}

std::size_t RequestReader::read_body(std::span<char> buffer, Deadline deadline, int cancel_fd) {
  auto& body = parser_->get().body();
  body.data = buffer.data();
  body.size = buffer.size();
  while (!parser_->is_done() && body.size > 0) {
    if (feed()) {
      continue;
    }
    if (body.size < buffer.size()) {
      break;
    }
    if (!refill(deadline, cancel_fd)) {
      throw HttpError{400, Code::cancelled, "the request ended before its body did"};
    }
  }
  return buffer.size() - body.size;
}

std::optional<std::uint64_t> RequestReader::announced_size() const {
  const auto size = parser_->content_length();
  return size ? std::optional{*size} : std::nullopt;
}

bool RequestReader::wants_keep_alive() const { return takes_chunks() && parser_->keep_alive(); }

bool RequestReader::takes_chunks() const { return parser_->get().version() >= 11; }

bool RequestReader::skip_ready_body() {
  constexpr int max_rounds = 16;
  std::array<char, 4096> dropped;
  try {
    for (int round = 0; round < max_rounds && !parser_->is_done(); ++round) {
      read_body(dropped, after_ms(0), -1);
    }
  } catch (const Error&) {
    return false;
  }
  return parser_->is_done();
}

}  // namespace envhost::server::http
