// The listening socket, and the loop that accepts, keeps time and hears signals.
#pragma once

#include "server/http/crowd.hpp"

namespace envhost::host::http {

class Listener {
 public:
  // Binds to the settings' address. SIGTERM and SIGINT are held for run() from here on.
  explicit Listener(const service::Settings& settings);
  ~Listener();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_on_loopback() const;

  // Serves until a signal has come and the drain is over.
  void run(Crowd& crowd);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

// Of "name:80", "[::1]:80" or "name": the name, or the address without brackets.
std::string_view host_in(std::string_view authority);

}  // namespace envhost::host::http
