#include "server/http/port_proxy.hpp"

#include <boost/algorithm/hex.hpp>
#include <envhost/operations/network.hpp>

#include "server/http/digest.hpp"
#include "server/http/guard.hpp"
#include "server/http/listener.hpp"
#include "server/http/upstream.hpp"

namespace envhost::server::http {
namespace {

constexpr std::string_view token_name = "envhost_token";  // of the parameter and of the cookie
constexpr std::int64_t e2b_daemon_port = 49983;

std::int64_t port_in(std::string_view text) {
  const std::int64_t port = count_in(text).value_or(0);
  if (port < port_rules.min || port > port_rules.max) {
    throw Error{Code::invalid_argument, in_quotes(text) + " is not a port from 1 to 65535"};
  }
  return port;
}

// Splits cookies or a query into the token's values and the rest.
std::pair<std::vector<std::string_view>, std::string> without_token(std::string_view list,
                                                                    char separator) {
  std::vector<std::string_view> tokens;
  std::string rest;
  for (const std::string_view item : split(list, separator)) {
    const std::string_view bare = item.substr(std::min(item.size(), item.find_first_not_of(' ')));
    if (bare.starts_with(std::string{token_name} + '=')) {
      tokens.push_back(bare.substr(token_name.size() + 1));
    } else {
      rest.append(rest.empty() ? 0 : 1, separator).append(rest.empty() ? bare : item);
    }
  }
  return {tokens, rest};
}

std::pair<std::vector<std::string_view>, std::string> split_query(const RequestHead& head) {
  return without_token(
      std::string_view{head.target}.substr(std::min(head.target.size(), head.path().size() + 1)),
      '&');
}

std::string target_without_token(const RequestHead& head) {
  const auto [tokens, query] = split_query(head);
  return tokens.empty() ? head.target
                        : std::string{head.path()} + (query.empty() ? "" : '?' + query);
}

}  // namespace

std::string PortProxy::token_for(std::string_view environment) const {
  return boost::algorithm::hex_lower(
      sha256({"ports:", environment, ":", tokens_.own()}).substr(0, 20));
}

// A browser sends a cookie to every port of its host, whoever listens there. So the cookie is not
// the token: it opens one port, and only as a cookie, which another site's page cannot set.
std::string PortProxy::cookie_for(const Target& target) const {
  return boost::algorithm::hex_lower(
      sha256({"cookie:", std::to_string(target.port), ":", target.environment, ":", tokens_.own()})
          .substr(0, 20));
}

std::string PortProxy::domain_for(const RequestHead& head) const {
  const std::string_view authority = head.header("host");
  const std::optional<std::int64_t> port = count_in(authority.substr(authority.rfind(':') + 1));
  return settings_.port_domain + (port ? ':' + std::to_string(*port) : "");
}

PortLink PortProxy::link_to(const std::string& environment, std::string_view port,
                            const RequestHead& head) const {
  const std::string token = token_for(environment);
  return {scheme_of(head, settings_) + std::to_string(port_in(port)) + '-' + environment + '.' +
              domain_for(head) + "/?" + std::string{token_name} + '=' + token,
          token};
}

std::optional<PortProxy::Target> PortProxy::target_of(const RequestHead& head) const {
  const std::string host = lower_case(host_in(head.header("host")));
  const std::size_t dash = host.find('-');
  const std::size_t dot = host.find('.');
  if (dash < dot && dot != std::string::npos && host.substr(dot + 1) == settings_.port_domain &&
      count_in(host.substr(0, dash))) {
    return Target{host.substr(dash + 1, dot - dash - 1), port_in(host.substr(0, dash)), true};
  }
  const std::string_view port = head.header("e2b-sandbox-port");
  if (port.empty() || count_in(port) == e2b_daemon_port) {
    return {};
  }
  check_host_and_origin(head, settings_);
  return Target{std::string{head.header("e2b-sandbox-id")}, port_in(port), false};
}

void PortProxy::check_token(const RequestHead& head, const Target& target) const {
  const std::string own = token_for(target.environment);
  const auto is_own = [&](std::string_view given) { return is_same_secret(given, own); };
  const std::optional<Access> bearer = tokens_.access_of(bearer_in(head.header("authorization")));
  const Served served = fleet_.find(target.environment);
  if (is_own(head.header("e2b-traffic-access-token")) ||
      std::ranges::any_of(split_query(head).first, is_own) ||
      is_same_secret(head.header("authorization"), "Bearer " + own) ||
      (bearer && bearer->reaches(target.environment, served ? served->tenant() : std::nullopt)) ||
      (served && served->record().public_ports)) {
    return;
  }
  // A browser sends the cookie for any page that asks, so it counts only for this environment's.
  // For a script or an image it sends no Origin, but says that the page is a neighbour's.
  const bool has_origin = !head.header("origin").empty();
  const std::string page = lower_case(head.header(has_origin ? "origin" : "referer"));
  const std::string_view site =
      std::string_view{page}.substr(std::min(page.size(), page.find("://") + 3));
  // The page's port counts too, since any program could serve a page under that name on another.
  const std::string_view authority = site.substr(0, site.find('/'));
  const std::string_view relation = head.header("sec-fetch-site");
  const bool is_own_page = relation == "same-origin" || (!has_origin && relation != "same-site") ||
                           authority.substr(std::min(authority.size(), authority.find('-'))) ==
                               '-' + target.environment + '.' + domain_for(head);
  const auto is_cookie = [cookie = cookie_for(target)](std::string_view given) {
    return is_same_secret(given, cookie);
  };
  if (!target.has_own_origin || !is_own_page ||
      std::ranges::none_of(without_token(head.header("cookie"), ';').first, is_cookie)) {
    throw HttpError{401,
                    Code::permission_denied,
                    "this port needs a token; GET /v1/environments/ID/ports/PORT gives a URL that "
                    "has one, and E2B's SDK has it as traffic_access_token",
                    {{"WWW-Authenticate", "Bearer"}}};
  }
}

// Commands must never learn a token.
Headers PortProxy::headers_for(const RequestHead& head, const Target& target) const {
  const std::string own = token_for(target.environment);
  Headers kept;
  for (auto [name, value] : head.headers) {
    value = name == "cookie" ? without_token(value, ';').second : value;
    const bool has_token =
        tokens_.access_of(std::string_view{value}.substr(value.rfind(' ') + 1)) ||
        value.find(own) != std::string::npos;
    if (!has_token && !name.starts_with("e2b-") && name != "x-access-token" &&
        (name != "cookie" || !value.empty())) {
      kept.emplace_back(std::move(name), std::move(value));
    }
  }
  return kept;
}

bool PortProxy::answer(Exchange& exchange) const {
  const RequestHead& head = exchange.head();
  const std::optional<Target> target = target_of(head);
  if (!target) {
    return false;
  }
  check_token(head, *target);
  // A browser trades the token for a cookie, so that it stays out of the page's address.
  if (target->has_own_origin && head.query.contains(token_name) && head.method == "GET" &&
      head.header("accept").starts_with("text/html")) {
    std::string place = target_without_token(head);
    place.replace(0, place.find_first_not_of("/\\"), "/");  // "//" would start another host's name
    exchange.send({.status = 303,
                   .headers = {{"Location", place},
                               {"Set-Cookie", std::string{token_name} + '=' + cookie_for(*target) +
                                                  "; Path=/; HttpOnly; SameSite=Lax" +
                                                  (settings_.tls ? "; Secure" : "")}}});
    return true;
  }
  const ServedEnvironment::Use environment{fleet_.at(target->environment),
                                           [&] { exchange.cancel(); }};
  exchange.mark_endless();
  relay_upstream(exchange,
                 {.method = head.method,
                  .target = target_without_token(head),
                  .headers = headers_for(head, *target)},
                 [&](const Call& streams) {
                   environment->call({.operation = ConnectPort::about.name,
                                      .arguments = to_object(ConnectPort{target->port}),
                                      .input = streams.input,
                                      .output = streams.output,
                                      .cancel_fd = streams.cancel_fd});
                 });
  return true;
}

}  // namespace envhost::server::http
