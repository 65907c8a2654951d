// The routes of E2B's control plane, which need the API key.
#pragma once

#include "server/e2b_api/sandboxes.hpp"
#include "server/e2b_api/snapshots.hpp"
#include "server/http/idempotency.hpp"

namespace envhost::host::e2b {

using http::Exchange;
using http::Response;

struct Control {
  service::Fleet& fleet;
  Sandboxes& sandboxes;
  Snapshots& snapshots;
};

struct ControlRequest {
  Exchange& exchange;
  json::object body;

  [[nodiscard]] const http::RequestHead& head() const { return exchange.head(); }
  [[nodiscard]] bool is_v2() const { return head().segments[0] == "v2"; }
  // Of /sandboxes/ID/..., with or without /v2.
  [[nodiscard]] const std::string& id() const { return head().segments.at(is_v2() ? 2 : 1); }
  [[nodiscard]] int cancel_fd() const { return http::Idempotency::cancel_fd(exchange); }
};

inline constexpr Rules life_seconds{.max = limits::timeout_ms / 1000};

// creation_routes.cpp
Response create_sandbox(const Control& control, const ControlRequest& request);
Response fork_sandbox(const Control& control, const ControlRequest& request);
Response create_snapshot(const Control& control, const ControlRequest& request);
Response delete_snapshot(const Control& control, const ControlRequest& request);

// life_routes.cpp
Response connect_sandbox(const Control& control, const ControlRequest& request);
Response kill_sandbox(const Control& control, const ControlRequest& request);
Response set_timeout(const Control& control, const ControlRequest& request);
Response refresh_sandbox(const Control& control, const ControlRequest& request);
Response pause_sandbox(const Control& control, const ControlRequest& request);

// listing_routes.cpp
Response get_sandbox(const Control& control, const ControlRequest& request);
Response list_sandboxes(const Control& control, const ControlRequest& request);
Response list_snapshots(const Control& control, const ControlRequest& request);
// What a client needs to use it.
json::object access_to(const Sandbox& sandbox);
json::object view_of(const Snapshot& snapshot);

}  // namespace envhost::host::e2b
