#include "server/http/connection.hpp"

#include "host/core/log.hpp"

namespace envhost::host::http {
namespace {

constexpr std::int64_t linger_ms = 5000;
constexpr std::size_t longest_logged = 256;

void answer(Exchange& exchange, const Handler& handler) {
  try {
    try {
      handler(exchange);
    } catch (...) {
      if (exchange.responder().withdraw_stream()) {
        exchange.send(error_response(current_refusal()));
      }
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the client has gone
  }
}

void log_request(const RequestHead& head, int status, Clock::duration duration,
                 const std::string& client) {
  const LogLevel level = head.path() == "/healthz" ? LogLevel::debug : LogLevel::info;
  if (is_logged(level)) {
    json::object fields;
    fields["method"] = head.method.substr(0, longest_logged);
    fields["path"] = head.path().substr(0, longest_logged);
    fields["status"] = status;
    fields["durationMs"] = std::chrono::round<std::chrono::milliseconds>(duration).count();
    fields["client"] = client;
    log(level, "request", fields);
  }
}

}  // namespace

void Connection::serve(const Handler& handler, service::Metrics& metrics) {
  try {
    RequestReader reader{*socket_, around_.settings.max_header_size.bytes};
    try {
      while (answer_one(reader, handler, metrics)) {
      }
    } catch (...) {
      const Response response = error_response(current_refusal());
      metrics.count_request(response.status);
      Responder{*socket_, {.stall_ms = 0}}.send(response, /*then_close=*/true);
      linger();
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the client has gone
  }
}

// False if the connection is to end.
bool Connection::answer_one(RequestReader& reader, const Handler& handler,
                            service::Metrics& metrics) {
  std::optional<RequestHead> head = reader.read_head(after_ms(around_.settings.client_timeout.ms));
  if (!head) {
    return false;
  }
  bool stays = false;
  {
    const Clock::time_point start = Clock::now();
    Exchange exchange{around_, *socket_, reader, cancellation_, std::move(*head)};
    if (!set_exchange(&exchange)) {
      return false;
    }
    answer(exchange, handler);
    set_exchange(nullptr);
    const int status = exchange.responder().status();
    metrics.count_request(status);
    log_request(exchange.head(), status, Clock::now() - start, client_);
    if (exchange.responder().would_pass_for_whole()) {
      const ::linger reset{.l_onoff = 1, .l_linger = 0};
      ::setsockopt(socket_->fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
      return false;
    }
    stays = exchange.leaves_connection_usable();
  }
  if (!stays) {
    linger();
  }
  return stays;
}

// Closing with input unread would reset the connection, and the client might lose its answer.
void Connection::linger() {
  socket_->end_output();
  std::array<char, 16384> dropped;
  const Deadline deadline = after_ms(linger_ms);
  while (Clock::now() < deadline && wait_for(socket_->fd(), POLLIN, deadline) &&
         ::recv(socket_->fd(), dropped.data(), dropped.size(), 0) > 0) {
  }
}

// False if it was closed meanwhile.
bool Connection::set_exchange(Exchange* exchange) {
  const std::scoped_lock lock{mutex_};
  exchange_ = is_closed_ ? nullptr : exchange;
  idle_since_ = Clock::now();
  return !is_closed_;
}

std::optional<Clock::time_point> Connection::idle_since() const {
  const std::scoped_lock lock{mutex_};
  return exchange_ == nullptr && !is_closed_ ? std::optional{idle_since_} : std::nullopt;
}

void Connection::close_if_idle() {
  const std::scoped_lock lock{mutex_};
  if (exchange_ == nullptr) {
    is_closed_ = true;
    ::shutdown(socket_->fd(), SHUT_RDWR);
  }
}

void Connection::cancel(bool only_if_endless) {
  const std::scoped_lock lock{mutex_};
  if (exchange_ != nullptr && (!only_if_endless || exchange_->is_endless())) {
    exchange_->cancel();
  }
}

void Connection::tick() {
  const std::scoped_lock lock{mutex_};
  if (exchange_ != nullptr) {
    exchange_->responder().tick();
  }
}

}  // namespace envhost::host::http
