// envhost's own routes. docs/reference/server.md describes them.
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
struct RecordOptions {
  std::optional<StringMap> labels;
  std::optional<std::int64_t> timeout_ms;

  void fields(auto& field) {
    field.optional("labels", labels, "Up to 64, for finding it again.");
    field.optional("timeoutMs", timeout_ms, "It is deleted this long after it is ready.",
                   {.min = 1, .max = limits::timeout_ms});
  }
};

struct CreateBody : wire::MachineOptions, RecordOptions {
  std::optional<std::string> pipeline;
  StringMap env;
  std::optional<std::vector<std::string>> allow;

  void fields(auto& field) {
    field.optional("pipeline", pipeline, "A name from the settings.");
    MachineOptions::fields(field);
    field.optional("env", env, "Environment variables for every command.");
    field.optional("allow", allow, "Network rules. Only what the pipeline also allows passes.");
    RecordOptions::fields(field);
  }
};

struct ForkBody : RecordOptions {
  std::optional<std::string> pipeline;
  std::optional<std::string> checkpoint;
  std::int64_t count = 1;

  void fields(auto& field) {
    field.optional("pipeline", pipeline, "For the forks; by default the same.");
    field.optional("checkpoint", checkpoint,
                   "Its id, label or executionId; by default the whole live workspace.");
    field.optional("count", count, "How many to make.", {.min = 1, .max = 1000});
    RecordOptions::fields(field);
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
  std::string scope;
  std::vector<std::string> not_restarted;

  void fields(auto& field) {
    EnvironmentList::fields(field);
    field.optional("checkpoint", checkpoint, "The id of the one that they hold.");
    field.optional("notCaptured", not_captured, "Up to 100 paths that it lacks.");
    field.required("scope", scope, "What they hold: the whole machine, or only the workspace.");
    field.required("notRestarted", not_restarted,
                   "The source's background commands that they lack.");
  }
};

struct RouteContext {
  Fleet& fleet;
  Idempotency& idempotency;
  ServerState& shared;
  const PortProxy& ports;
  Tokens& tokens;

  // The environment of /v1/environments/ID/..., kept open for this exchange.
  [[nodiscard]] ServedEnvironment::Use use(Exchange& exchange) const {
    return {fleet.at(exchange.head().segments.at(2)), [&exchange] { exchange.cancel(); }};
  }
};

// Safe from many threads.
class Api {
 public:
  explicit Api(const RouteContext& context);

  void answer(Exchange& exchange) const;

 private:
  struct Route {
    std::function<void(Exchange&)> answer;
    bool is_call = true;  // it counts against max_calls
  };

  RouteContext context_;
  McpEndpoint mcp_;
  Router<Route> router_;
};

// Parses a request's body. Throws invalid_argument, naming the field.
template <class Body>
Body checked(std::string_view text) {
  json::value tree = object_in(text);
  if (const auto violation = host::validate(tree, schema_of<Body>(Direction::input))) {
    const host::KeyPath& path = violation->path;
    throw Error{
        Code::invalid_argument,
        (path.empty() ? "the body" : in_quotes(host::dotted(path))) + ' ' + violation->problem};
  }
  return from_object<Body>(tree.get_object());
}

// image_routes.cpp
void build_image(const RouteContext& context, Exchange& exchange);

// token_routes.cpp
void issue_token(const RouteContext& context, Exchange& exchange);
void make_page_link(const RouteContext& context, Exchange& exchange);
void revoke_token(const RouteContext& context, Exchange& exchange);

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
