// envhost's own routes. docs/server.md describes them.
#pragma once

#include "host/core/validator.hpp"
#include "server/api/mcp_endpoint.hpp"
#include "server/fleet/contents.hpp"
#include "server/http/idempotency.hpp"
#include "server/http/port_proxy.hpp"
#include "server/http/router.hpp"

namespace envhost::server::http {

using host::object_at;

inline constexpr std::string_view tar_type = "application/x-tar";

// The bodies of the routes that are not operations. The OpenAPI document is derived from them too.
struct CreateBody {
  std::optional<std::string> pipeline;

  void fields(auto& field) { field.optional("pipeline", pipeline, "A name from the settings."); }
};

struct ForkBody {
  std::optional<std::string> pipeline;
  std::optional<std::string> checkpoint;
  std::int64_t count = 1;

  void fields(auto& field) {
    field.optional("pipeline", pipeline, "For the forks; by default the same.");
    field.optional("checkpoint", checkpoint,
                   "Its id, label or executionId; by default the whole live workspace.");
    field.optional("count", count, "How many to make.", {.min = 1, .max = 1000});
  }
};

struct MergeBody : RestoreOptions {
  std::string from;

  void fields(auto& field) {
    field.required("from", from, "The fork's id.");
    RestoreOptions::fields(field);
  }
};

struct EnvironmentList {
  std::vector<Summary> environments;

  void fields(auto& field) { field.required("environments", environments); }
};

struct Forks : EnvironmentList {
  std::optional<std::string> checkpoint;
  std::optional<std::vector<NotCaptured>> not_captured;

  void fields(auto& field) {
    EnvironmentList::fields(field);
    field.optional("checkpoint", checkpoint, "The id of the one that they hold.");
    field.optional("notCaptured", not_captured, "Up to 100 paths that it lacks.");
  }
};

struct RouteContext {
  Fleet& fleet;
  Idempotency& idempotency;
  ServerState& shared;
  const PortProxy& ports;

  // The environment of /v1/environments/ID/..., kept open for this exchange.
  [[nodiscard]] ServedEnvironment::Use use(Exchange& exchange) const {
    return {fleet.at(exchange.head().segments.at(2)), [&exchange] { exchange.cancel(); }};
  }
};

// Safe from many threads.
class Api {
 public:
  Api(const RouteContext& context, std::string token);

  void answer(Exchange& exchange) const;

 private:
  struct Route {
    std::function<void(Exchange&)> answer;
    bool is_call = true;  // it counts against max_calls
  };

  RouteContext context_;
  std::string token_;
  McpEndpoint mcp_;
  Router<Route> router_;
};

// environment_routes.cpp
void create_environment(const RouteContext& context, Exchange& exchange);
void list_environments(const RouteContext& context, Exchange& exchange);
void inspect_environment(const RouteContext& context, Exchange& exchange);
void delete_environment(const RouteContext& context, Exchange& exchange);
void fork_environment(const RouteContext& context, Exchange& exchange);
void merge_environment(const RouteContext& context, Exchange& exchange);
void list_operations(const RouteContext& context, Exchange& exchange);
void stream_events(const RouteContext& context, Exchange& exchange);
// Converts the exception in flight from a call on `served`. Call it inside a catch block.
HttpError http_error_in(const ServedEnvironment& served);

// operation_routes.cpp
void call_operation(const RouteContext& context, Exchange& exchange);
void transfer_file(const RouteContext& context, Exchange& exchange);
void transfer_archive(const RouteContext& context, Exchange& exchange);

// openapi.cpp
json::object openapi_document(const Catalogue& catalogue);

}  // namespace envhost::server::http
