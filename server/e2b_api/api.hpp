// E2B's API, answered from a fleet. It has two halves: the control plane, which needs the API key,
// and each sandbox's daemon (daemon.hpp).
// docs/reference/e2b-compatibility.md says how they map to envhost.
#pragma once

#include "server/e2b_api/daemon.hpp"
#include "server/e2b_api/sandbox.hpp"
#include "server/e2b_api/snapshots.hpp"
#include "server/http/idempotency.hpp"
#include "server/http/port_proxy.hpp"
#include "server/http/router.hpp"

namespace envhost::server::e2b {

using http::Response;

struct ControlContext {
  Fleet& fleet;
  Sandboxes& sandboxes;
  Snapshots& snapshots;
  const http::PortProxy& ports;
};

struct ControlRequest {
  Exchange& exchange;
  json::object body;

  [[nodiscard]] const http::RequestHead& head() const { return exchange.head(); }
  [[nodiscard]] const std::optional<std::string>& tenant() const {
    return exchange.access().tenant;
  }
  [[nodiscard]] bool is_v2() const { return head().segments[0] == "v2"; }
  // The ID in /sandboxes/ID/..., with or without /v2.
  [[nodiscard]] const std::string& id() const { return head().segments.at(is_v2() ? 2 : 1); }
  [[nodiscard]] int cancel_fd() const { return http::Idempotency::cancel_fd(exchange); }
};

inline constexpr Rules timeout_rules{.max = limits::timeout_ms / 1000};

// lifecycle_routes.cpp
Response create_sandbox(const ControlContext& control, const ControlRequest& request);
Response fork_sandbox(const ControlContext& control, const ControlRequest& request);
Response create_snapshot(const ControlContext& control, const ControlRequest& request);
Response delete_snapshot(const ControlContext& control, const ControlRequest& request);
Response connect_sandbox(const ControlContext& control, const ControlRequest& request);
Response kill_sandbox(const ControlContext& control, const ControlRequest& request);
Response set_timeout(const ControlContext& control, const ControlRequest& request);
Response refresh_sandbox(const ControlContext& control, const ControlRequest& request);
Response pause_sandbox(const ControlContext& control, const ControlRequest& request);

// network_routes.cpp
Response update_network(const ControlContext& control, const ControlRequest& request);
// Reads E2B's allowOut and denyOut. Throws for whatever else it asks for.
NetworkLimit limit_in(const json::object& network, bool has_internet);

// listing_routes.cpp
Response get_sandbox(const ControlContext& control, const ControlRequest& request);
Response list_sandboxes(const ControlContext& control, const ControlRequest& request);
Response get_metrics(const ControlContext& control, const ControlRequest& request);
Response list_snapshots(const ControlContext& control, const ControlRequest& request);
// Returns what a client needs to use the sandbox.
json::object connection_info(const Sandbox& sandbox, const ControlContext& control,
                             const ControlRequest& request);
json::object view_of(const Snapshot& snapshot);

// Safe from many threads.
class Api {
 public:
  // The arguments must outlive this object.
  Api(Fleet& fleet, http::Idempotency& idempotency, const http::PortProxy& ports,
      const Settings& settings, const http::Tokens& tokens);

  // Whether the request comes from one of E2B's clients, or is for one of its routes.
  static bool handles(const http::RequestHead& head);
  void answer(Exchange& exchange);

 private:
  using ControlRoute = Response (*)(const ControlContext&, const ControlRequest&);

  void add_control_routes();
  void add_daemon_routes();
  void answer_control(Exchange& exchange);
  void answer_daemon(Exchange& exchange);

  Sandboxes sandboxes_;
  Snapshots snapshots_;
  ControlContext control_;
  http::Idempotency& idempotency_;
  const Settings& settings_;
  const http::Tokens& tokens_;
  http::Router<ControlRoute> control_routes_;
  http::Router<std::function<void(DaemonContext&)>> daemon_routes_;
};

}  // namespace envhost::server::e2b
