#include "server/http/connection_set.hpp"

#include <thread>

namespace envhost::server::http {
namespace {

constexpr std::int64_t linger_ms = 5000;
constexpr std::size_t longest_logged = 256;

void answer(Exchange& exchange, const Handler& handler) {
  try {
    try {
      handler(exchange);
    } catch (...) {
      if (exchange.responder().withdraw_stream()) {
        exchange.send(error_response(current_http_error()));
      }
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the client has gone
  }
}

void log_request(const RequestHead& head, int status, Clock::duration duration,
                 const std::string& client) {
  const LogLevel level = head.path() == "/healthz" ? LogLevel::debug : LogLevel::info;
  if (host::is_logged(level)) {
    json::object fields;
    fields["method"] = head.method.substr(0, longest_logged);
    fields["path"] = head.path().substr(0, longest_logged);
    fields["status"] = status;
    fields["durationMs"] = std::chrono::round<std::chrono::milliseconds>(duration).count();
    fields["client"] = client;
    log(level, "request", fields);
  }
}

// This many connections over the limit are accepted, to get a 429 or while an idle one closes.
constexpr std::int64_t max_extra = 64;
// A client may be about to use a connection that has been idle for less than this.
constexpr std::chrono::seconds surely_idle{1};

void refuse(Exchange& exchange) {
  exchange.responder().send(
      error_response({429, Code::busy,
                      "all of the server's connections are in use; try again shortly, or raise "
                      "[server] max_connections"}),
      /*then_close=*/true);
}

}  // namespace

// Answers one client's requests in order. Safe from many threads.
class ConnectionSet::Connection {
 public:
  Connection(ServerState& shared, std::unique_ptr<Socket> socket, std::string client)
      : shared_{shared}, socket_{std::move(socket)}, client_{std::move(client)} {}

  // Returns when the connection has ended.
  void serve(const Handler& handler, Metrics& metrics) {
    try {
      RequestReader reader{*socket_, shared_.settings.max_header_size.bytes};
      try {
        while (answer_one(reader, handler, metrics)) {
        }
      } catch (...) {
        const Response response = error_response(current_http_error());
        metrics.count_request(response.status);
        Responder{*socket_, {.stall_ms = 0}}.send(response, /*then_close=*/true);
        linger();
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): the client has gone
    }
  }

  // When the wait for a request's header began. Empty during a request, and once closed.
  [[nodiscard]] std::optional<Clock::time_point> idle_since() const {
    const std::scoped_lock lock{mutex_};
    return exchange_ == nullptr && !is_closed_ ? std::optional{idle_since_} : std::nullopt;
  }

  void close_if_idle() {
    const std::scoped_lock lock{mutex_};
    if (exchange_ == nullptr) {
      is_closed_ = true;
      ::shutdown(socket_->fd(), SHUT_RDWR);
    }
  }

  void cancel(bool only_if_endless) {
    const std::scoped_lock lock{mutex_};
    if (exchange_ != nullptr && (!only_if_endless || exchange_->is_endless())) {
      exchange_->cancel();
    }
  }

  void tick() {
    const std::scoped_lock lock{mutex_};
    if (exchange_ != nullptr) {
      exchange_->responder().tick();
    }
  }

 private:
  // Returns false if the connection is to end.
  bool answer_one(RequestReader& reader, const Handler& handler, Metrics& metrics) {
    std::optional<RequestHead> head =
        reader.read_head(after_ms(shared_.settings.client_timeout.ms));
    if (!head) {
      return false;
    }
    bool stays = false;
    {
      const Clock::time_point start = Clock::now();
      Exchange exchange{shared_, *socket_, reader, cancellation_, std::move(*head)};
      if (!set_exchange(&exchange)) {
        return false;
      }
      answer(exchange, handler);
      set_exchange(nullptr);
      const int status = exchange.responder().status();
      metrics.count_request(status);
      log_request(exchange.head(), status, Clock::now() - start, client_);
      if (exchange.responder().close_would_hide_truncation()) {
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

  // Returns false if the connection was closed meanwhile.
  bool set_exchange(Exchange* exchange) {
    const std::scoped_lock lock{mutex_};
    exchange_ = is_closed_ ? nullptr : exchange;
    idle_since_ = Clock::now();
    return !is_closed_;
  }

  // Drains the input, since closing with input unread would reset the connection and lose the
  // response.
  void linger() {
    socket_->end_output();
    std::array<char, 16384> dropped;
    const Deadline deadline = after_ms(linger_ms);
    while (Clock::now() < deadline && wait_for(socket_->fd(), POLLIN, deadline) &&
           ::recv(socket_->fd(), dropped.data(), dropped.size(), 0) > 0) {
    }
  }

  ServerState& shared_;
  std::unique_ptr<Socket> socket_;
  Cancellation cancellation_{socket_->fd()};
  std::string client_;

  mutable std::mutex mutex_;
  Exchange* exchange_ = nullptr;
  Clock::time_point idle_since_ = Clock::now();
  bool is_closed_ = false;
};

ConnectionSet::ConnectionSet(ServerState& shared, const Handler& handler, Metrics& metrics)
    : shared_{shared}, handler_{handler}, metrics_{metrics} {}

ConnectionSet::~ConnectionSet() {
  while (!drain(/*cancel_all=*/true)) {
    std::unique_lock lock{mutex_};
    left_.wait_for(lock, std::chrono::milliseconds{20});
  }
}

bool ConnectionSet::make_room() {
  const std::int64_t beyond = shared_.connections - shared_.settings.max_connections;
  next_is_refused_ = false;
  if (shared_.admission.is_short_of_descriptors()) {
    shared_.closes_after_response = beyond >= 0;
    if (beyond >= 0) {
      close_longest_idle(surely_idle);
    }
    return beyond < 0;
  }
  next_is_refused_ = beyond >= 0 && !close_longest_idle({});
  return beyond < max_extra;
}

bool ConnectionSet::close_longest_idle(Clock::duration at_least) {
  const std::scoped_lock lock{mutex_};
  Connection* longest = nullptr;
  Clock::time_point earliest = Clock::now() - at_least;
  for (Connection& connection : connections_) {
    if (const auto since = connection.idle_since(); since && *since <= earliest) {
      longest = &connection;
      earliest = *since;
    }
  }
  if (longest != nullptr) {
    longest->close_if_idle();
  }
  return longest != nullptr;
}

void ConnectionSet::add(std::unique_ptr<Socket> socket, std::string client) {
  const std::scoped_lock lock{mutex_};
  const auto connection =
      connections_.emplace(connections_.end(), shared_, std::move(socket), std::move(client));
  try {
    std::thread{[this, connection, is_refused = next_is_refused_] {
      connection->serve(is_refused ? Handler{refuse} : handler_, metrics_);
      const std::scoped_lock last{mutex_};
      connections_.erase(connection);
      --shared_.connections;
      left_.notify_all();
    }}.detach();
  } catch (...) {
    connections_.erase(connection);
    throw;
  }
  ++shared_.connections;
}

void ConnectionSet::tick() {
  const std::scoped_lock lock{mutex_};
  for (Connection& connection : connections_) {
    connection.tick();
  }
}

bool ConnectionSet::drain(bool cancel_all) {
  shared_.closes_after_response = true;
  const std::scoped_lock lock{mutex_};
  for (Connection& connection : connections_) {
    connection.close_if_idle();
    connection.cancel(/*only_if_endless=*/!cancel_all);
  }
  return connections_.empty();
}

}  // namespace envhost::server::http
