// One client's requests, answered in turn on a thread of its own.
#pragma once

#include "server/fleet/metrics.hpp"
#include "server/http/exchange.hpp"

namespace envhost::host::http {

// Answers a request. What it throws is sent as {code, message}, if nothing was sent yet.
using Handler = std::function<void(Exchange&)>;

// Safe from many threads.
class Connection {
 public:
  Connection(Surroundings& around, std::unique_ptr<Socket> socket, std::string client)
      : around_{around}, socket_{std::move(socket)}, client_{std::move(client)} {}

  // Returns when the connection has ended.
  void serve(const Handler& handler, service::Metrics& metrics);

  // Since when it has waited for a request's header. Empty while it is busy with one, or closed.
  [[nodiscard]] std::optional<Clock::time_point> idle_since() const;
  void close_if_idle();
  void cancel(bool only_if_endless);
  void tick();

 private:
  bool answer_one(RequestReader& reader, const Handler& handler, service::Metrics& metrics);
  bool set_exchange(Exchange* exchange);
  void linger();

  Surroundings& around_;
  std::unique_ptr<Socket> socket_;
  Cancellation cancellation_{socket_->fd()};
  std::string client_;

  mutable std::mutex mutex_;
  Exchange* exchange_ = nullptr;
  Clock::time_point idle_since_ = Clock::now();
  bool is_closed_ = false;
};

}  // namespace envhost::host::http
