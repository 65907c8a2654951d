// The routes that issue and revoke tokens. A repeat of their answer would store a secret, so they
// take no Idempotency-Key.
#include "server/api/api.hpp"
#include "server/http/guard.hpp"
#include "wire/page_link.hpp"

namespace envhost::server::http {
namespace {

// With a token or a link, a browser's session could outlast its own end.
void refuse_page_session(const RouteContext& context, const RequestHead& head) {
  if (context.tokens.page_sessions().token_behind(bearer_in(head.header("authorization")))) {
    throw Error{Code::permission_denied, "this takes a token, and not a browser's sign-in"};
  }
}

}  // namespace

void issue_token(const RouteContext& context, Exchange& exchange) {
  constexpr std::size_t longest_tenant = 128;
  refuse_page_session(context, exchange.head());
  const auto wanted = checked<Access>(exchange.read_body());
  exchange.access().require_creator();
  if (wanted.environment.has_value() == wanted.tenant.has_value() || wanted.tenant == "" ||
      wanted.tenant.value_or("").size() > longest_tenant) {
    throw Error{Code::invalid_argument,
                R"(give either "environment", or "tenant" with a name of 1 to 128 bytes)"};
  }
  if (!wanted.environment) {
    exchange.access().require_operator();
  } else if (const CatalogueEntry* entry =
                 context.fleet.at(*wanted.environment, exchange.access())->catalogue_entry()) {
    wanted.check_pipeline(*entry);
  }
  exchange.send(json_response(201, to_object(context.tokens.issue(wanted, exchange.access()))));
}

void make_page_link(const RouteContext& context, Exchange& exchange) {
  const RequestHead& head = exchange.head();
  refuse_page_session(context, head);
  wire::MakePageLink::Result link{context.tokens.page_sessions().new_link(
      scheme_of(head, context.shared.settings).append(head.header("host")),
      bearer_in(head.header("authorization")))};
  exchange.send(json_response(201, to_object(link)));
}

void revoke_token(const RouteContext& context, Exchange& exchange) {
  exchange.access().require_creator();
  context.tokens.revoke(exchange.head().segments.at(2), exchange.access());
  exchange.send({204});
}

}  // namespace envhost::server::http
