// The listening socket, and the event loop that accepts clients, runs timers and takes signals.
#pragma once

#include "server/http/connection_set.hpp"

namespace envhost::server::http {

class Listener {
 public:
  // Binds to the settings' address. SIGTERM, SIGINT and SIGHUP are held for run() from here on.
  explicit Listener(const Settings& settings);
  ~Listener();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_on_loopback() const;

  // Serves until SIGTERM or SIGINT has come and the drain is over. `reload` runs for SIGHUP, on a
  // thread of its own, and must not throw.
  void run(ConnectionSet& connections, const std::function<void()>& reload);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

// Returns the host of "name:80", "[::1]:80" or "name", without brackets.
std::string_view host_in(std::string_view authority);

}  // namespace envhost::server::http
