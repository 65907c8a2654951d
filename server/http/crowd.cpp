#include "server/http/crowd.hpp"

#include <thread>

namespace envhost::host::http {
namespace {

// Connections beyond the limit that are taken only to be told so, or while another closes.
constexpr std::int64_t most_extra = 64;
// A client may be about to use one that has been idle for less.
constexpr std::chrono::seconds surely_idle{1};

void refuse(Exchange& exchange) {
  exchange.responder().send(
      error_response({429, Code::busy,
                      "all of the server's connections are in use; try again shortly, or raise "
                      "[server] max_connections"}),
      /*then_close=*/true);
}

}  // namespace

Crowd::~Crowd() {
  while (!thin_out(/*cancel_all=*/true)) {
    std::unique_lock lock{mutex_};
    left_.wait_for(lock, std::chrono::milliseconds{20});
  }
}

bool Crowd::make_room() {
  const std::int64_t beyond = around_.connections - around_.settings.max_connections;
  next_is_refused_ = false;
  if (around_.admission.is_short_of_descriptors()) {
    around_.turns_away = beyond >= 0;
    if (beyond >= 0) {
      close_longest_idle(surely_idle);
    }
    return beyond < 0;
  }
  next_is_refused_ = beyond >= 0 && !close_longest_idle({});
  return beyond < most_extra;
}

bool Crowd::close_longest_idle(Clock::duration at_least) {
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

void Crowd::add(std::unique_ptr<Socket> socket, std::string client) {
  const std::scoped_lock lock{mutex_};
  const auto connection =
      connections_.emplace(connections_.end(), around_, std::move(socket), std::move(client));
  try {
    std::thread{[this, connection, is_refused = next_is_refused_] {
      connection->serve(is_refused ? Handler{refuse} : handler_, metrics_);
      const std::scoped_lock last{mutex_};
      connections_.erase(connection);
      --around_.connections;
      left_.notify_all();
    }}.detach();
  } catch (...) {
    connections_.erase(connection);
    throw;
  }
  ++around_.connections;
}

void Crowd::tick() {
  const std::scoped_lock lock{mutex_};
  for (Connection& connection : connections_) {
    connection.tick();
  }
}

bool Crowd::thin_out(bool cancel_all) {
  around_.turns_away = true;
  const std::scoped_lock lock{mutex_};
  for (Connection& connection : connections_) {
    connection.close_if_idle();
    connection.cancel(/*only_if_endless=*/!cancel_all);
  }
  return connections_.empty();
}

}  // namespace envhost::host::http
