// envhost's own routes. docs/server.md describes them.
#pragma once

#include "server/api/mcp_endpoint.hpp"
#include "server/http/idempotency.hpp"
#include "server/http/router.hpp"

namespace envhost::host::http {

// What the routes work with.
struct Backing {
  service::Fleet& fleet;
  Idempotency& idempotency;
  Surroundings& around;

  // The environment of /v1/environments/ID/..., kept open for this exchange.
  [[nodiscard]] service::ServedEnvironment::Use use(Exchange& exchange) const {
    return {fleet.at(exchange.head().segments.at(2)), [&exchange] { exchange.cancel(); }};
  }
};

// Safe from many threads.
class Api {
 public:
  Api(const Backing& backing, std::string token);

  void answer(Exchange& exchange) const;

 private:
  struct Route {
    std::function<void(Exchange&)> answer;
    bool is_call = true;  // it counts against max_calls
  };

  Backing backing_;
  std::string token_;
  McpEndpoint mcp_;
  Router<Route> router_;
};

// environment_routes.cpp
void create_environment(const Backing& backing, Exchange& exchange);
void list_environments(const Backing& backing, Exchange& exchange);
void inspect_environment(const Backing& backing, Exchange& exchange);
void delete_environment(const Backing& backing, Exchange& exchange);
void fork_environment(const Backing& backing, Exchange& exchange);
void list_operations(const Backing& backing, Exchange& exchange);
// Call inside a catch block.
Refusal refusal_in(const service::ServedEnvironment& served);

// operation_routes.cpp
void call_operation(const Backing& backing, Exchange& exchange);
void transfer_file(const Backing& backing, Exchange& exchange);
void transfer_archive(const Backing& backing, Exchange& exchange);

// event_route.cpp
void stream_events(const Backing& backing, Exchange& exchange);

// openapi.cpp
json::object openapi_document(const service::Catalogue& catalogue);

}  // namespace envhost::host::http
