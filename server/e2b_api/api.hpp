// E2B's API, answered from a fleet. docs/e2b-api.md says how the two map.
#pragma once

#include "server/e2b_api/control.hpp"
#include "server/e2b_api/visit.hpp"
#include "server/http/router.hpp"

namespace envhost::host::e2b {

// Safe from many threads.
class Api {
 public:
  // The arguments must outlive it.
  Api(service::Fleet& fleet, http::Idempotency& idempotency, const service::Settings& settings,
      std::string key);

  // Whether the request comes from one of E2B's clients, or is for one of its routes.
  static bool is_meant_by(const http::RequestHead& head);
  void answer(Exchange& exchange);

 private:
  using ControlRoute = Response (*)(const Control&, const ControlRequest&);

  void add_control_routes();
  void add_daemon_routes();
  void answer_control(Exchange& exchange);
  void answer_daemon(Exchange& exchange);

  Sandboxes sandboxes_;
  Snapshots snapshots_;
  Control control_;
  http::Idempotency& idempotency_;
  const service::Settings& settings_;
  std::string key_;
  http::Router<ControlRoute> control_routes_;
  http::Router<std::function<void(Visit&)>> daemon_routes_;
};

}  // namespace envhost::host::e2b
