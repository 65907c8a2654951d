#include "server/http/responder.hpp"

#include <boost/beast/http/status.hpp>
#include <charconv>

namespace envhost::server::http {
namespace {

// Up to this size, copying the body behind the head is cheaper than a second write.
constexpr std::size_t largest_joined_body = 256 * 1024;

std::string http_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", ::gmtime_r(&now, &parts));
  return text.data();
}

// Returns the status line and the headers, without the empty line that ends them.
std::string head_of(const Response& response, const Headers& common) {
  namespace beast = boost::beast::http;
  std::string head = "HTTP/1.1 " + std::to_string(response.status) + ' ';
  head += beast::obsolete_reason(beast::int_to_status(static_cast<unsigned>(response.status)));
  head += "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n";
  const auto add = [&head](std::string_view name, std::string value) {
    std::erase_if(value, [](unsigned char letter) { return letter < ' '; });
    head.append(name).append(": ").append(value).append("\r\n");
  };
  add("Date", http_date());
  if (!response.content_type.empty()) {
    add("Content-Type", response.content_type);
  }
  if (response.status == 429) {
    add("Retry-After", "1");
  }
  for (const Headers* headers : {&response.headers, &common}) {
    for (const auto& [name, value] : *headers) {
      add(name, value);
    }
  }
  return head;
}

}  // namespace

void Responder::put(std::string_view bytes) {
  if (std::exchange(is_broken_, true)) {
    throw Error{Code::cancelled, "the client has gone"};
  }
  socket_.write(bytes, options_.stall_ms, options_.cancel_fd);
  is_broken_ = false;
}

void Responder::send(const Response& response, bool then_close) {
  std::string bytes = head_of(response, common_headers_);
  if (response.status != 204) {
    bytes += "Content-Length: " + std::to_string(response.body.size()) + "\r\n";
  }
  bytes += then_close ? "Connection: close\r\n\r\n" : "\r\n";
  std::string_view body = options_.wants_body ? std::string_view{response.body} : "";
  if (body.size() <= largest_joined_body) {
    bytes += std::exchange(body, {});
  }
  const std::scoped_lock lock{mutex_};
  plan_.reset();
  status_ = response.status;
  put(bytes);
  put(body);
  is_complete_ = true;
  closes_ = then_close;
}

void Responder::send_continue() {
  const std::scoped_lock lock{mutex_};
  if (status_ == 0) {
    put("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

void Responder::relay(int status, std::string_view bytes) {
  const std::scoped_lock lock{mutex_};
  status_ = status;
  put(bytes);
}

void Responder::set_open_ended(bool is_open_ended) {
  const std::scoped_lock lock{mutex_};
  is_open_ended_ = is_open_ended;
}

void Responder::plan_stream(StreamPlan plan) {
  const std::scoped_lock lock{mutex_};
  options_.stall_ms = plan.stall_ms.value_or(options_.stall_ms);
  plan_ = std::move(plan);
  last_write_ = Clock::now();
}

// The caller holds the lock.
void Responder::write_chunk(std::string_view bytes, bool is_last) {
  std::string framed;
  if (status_ == 0) {
    const Response& head = plan_.value().head;
    status_ = head.status;
    framed = head_of(head, common_headers_) + "X-Accel-Buffering: no\r\n" +
             (options_.takes_chunks ? "Transfer-Encoding: chunked" : "Connection: close") +
             "\r\n\r\n";
  }
  if (!options_.takes_chunks) {
    framed += bytes;
  } else if (!bytes.empty()) {
    std::array<char, 16> digits{};
    framed.reserve(framed.size() + bytes.size() + 2 * digits.size());
    framed.append(digits.data(), std::to_chars(digits.begin(), digits.end(), bytes.size(), 16).ptr);
    framed.append("\r\n").append(bytes).append("\r\n");
  }
  put(is_last && options_.takes_chunks ? framed.append("0\r\n\r\n") : framed);
  last_write_ = Clock::now();
}

void Responder::write(std::string_view bytes) {
  const std::scoped_lock lock{mutex_};
  write_chunk(bytes, false);
}

void Responder::finish_stream(std::string_view last_bytes) {
  const std::scoped_lock lock{mutex_};
  write_chunk(last_bytes, true);
  plan_.reset();
  is_complete_ = true;
  closes_ = !options_.takes_chunks;
}

bool Responder::withdraw_stream() {
  const std::scoped_lock lock{mutex_};
  if (status_ == 0) {
    plan_.reset();
  }
  return status_ == 0;
}

void Responder::tick() {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || !plan_ || plan_->heartbeat.empty() || is_broken_) {
    return;
  }
  const std::optional<std::int64_t> due_ms =
      status_ == 0 ? plan_->begin_after_ms : plan_->heartbeat_ms;
  if (due_ms && Clock::now() - last_write_ >= std::chrono::milliseconds{*due_ms} &&
      wait_for(socket_.fd(), POLLOUT, after_ms(0))) {
    const std::int64_t stall_ms = std::exchange(options_.stall_ms, 0);
    try {
      write_chunk(plan_->heartbeat, false);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the call's own write fails too
    }
    options_.stall_ms = stall_ms;
  }
}

int Responder::status() const {
  const std::scoped_lock lock{mutex_};
  return status_;
}

bool Responder::can_keep_alive() const {
  const std::scoped_lock lock{mutex_};
  return is_complete_ && !closes_;
}

bool Responder::close_would_hide_truncation() const {
  const std::scoped_lock lock{mutex_};
  return status_ != 0 && !is_complete_ && is_open_ended_.value_or(!options_.takes_chunks);
}

}  // namespace envhost::server::http
