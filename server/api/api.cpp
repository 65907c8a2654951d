#include "server/api/api.hpp"

#include "server/http/guard.hpp"

namespace envhost::server::http {
namespace {

void send_metrics(const RouteContext& context, Exchange& exchange) {
  exchange.access().require_operator();
  const std::string text = context.fleet.metrics().text(
      {{"envhost_environments", "Created environments.", context.fleet.size()},
       {"envhost_connections", "Open connections.", context.shared.connections},
       {"envhost_calls_in_flight", "Requests being worked on.", context.shared.admission.calls()}},
      context.fleet.pool_stats());
  exchange.send({200, "text/plain; version=0.0.4; charset=utf-8", text});
}

void send_openapi(const RouteContext& context, Exchange& exchange) {
  exchange.send(json_response(200, openapi_document(context.fleet.catalogue())));
}

void link_port(const RouteContext& context, Exchange& exchange) {
  const RequestHead& head = exchange.head();
  const Served served = context.fleet.at(head.segments.at(2));
  exchange.send(json_response(
      200, to_object(context.ports.link_to(served->id(), head.segments.at(4), head))));
}

}  // namespace

Api::Api(const RouteContext& context)
    : context_{context}, mcp_{context.fleet, context.shared.settings} {
  const auto add = [this](const char* method, const char* path,
                          void (*route)(const RouteContext&, Exchange&), bool is_call = true) {
    router_.add(method, path,
                {[this, route](Exchange& exchange) { route(context_, exchange); }, is_call});
  };
  // These routes are not calls, so that an operator can still inspect and empty a full server.
  add("GET", "/metrics", send_metrics, false);
  add("GET", "/openapi.json", send_openapi, false);
  add("GET", "/v1/events", stream_events, false);
  add("GET", "/v1/environments", list_environments, false);
  add("GET", "/v1/environments/*", inspect_environment, false);
  add("DELETE", "/v1/environments/*", delete_environment, false);
  add("DELETE", "/v1/tokens/*", revoke_token, false);
  add("POST", "/v1/tokens", issue_token, false);
  add("POST", "/v1/page-links", make_page_link, false);
  add("POST", "/v1/images", build_image);
  add("POST", "/v1/environments", create_environment);
  add("POST", "/v1/environments/*/fork", fork_environment);
  add("POST", "/v1/environments/*/merge", merge_environment);
  add("GET", "/v1/environments/*/operations", list_operations);
  add("GET", "/v1/environments/*/ports/*", link_port, false);
  for (const char* method : {"GET", "PUT"}) {
    add(method, "/v1/environments/*/files", transfer_file);
    add(method, "/v1/environments/*/archive", transfer_archive);
  }
  for (const char* path : {"/mcp", "/v1/environments/*/mcp"}) {
    router_.add("POST", path, {[this](Exchange& exchange) { mcp_.post(exchange); }, false});
    router_.add("DELETE", path,
                {[this](Exchange& exchange) { mcp_.end_session(exchange); }, false});
  }
  add("POST", "/v1/environments/*/*", call_operation);
}

void Api::answer(Exchange& exchange) const {
  exchange.grant(context_.tokens.authenticate(exchange.head()));
  const Route* route = router_.find(exchange.head());
  if (route == nullptr) {
    throw Error{
        Code::not_found,
        "there is no route " + in_quotes(exchange.head().path()) + "; /openapi.json lists them",
        {.kind = "no_route"}};
  }
  // Every route of one environment is guarded here, so that no new route can forget to.
  if (const std::vector<std::string>& segments = exchange.head().segments;
      !exchange.access().is_operator() &&
      (segments[0] == "mcp" || (segments.size() > 2 && segments[1] == "environments"))) {
    context_.fleet.at(segments[0] == "mcp" ? default_name : segments[2], exchange.access());
  }
  if (route->is_call) {
    exchange.admit();
  }
  route->answer(exchange);
}

}  // namespace envhost::server::http
