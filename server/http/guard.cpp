#include "server/http/guard.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include "server/http/digest.hpp"
#include "server/http/listener.hpp"

namespace envhost::server::http {
namespace {

bool is_address(const std::string& host) {
  in6_addr ignored{};
  return ::inet_pton(host.find(':') == std::string::npos ? AF_INET : AF_INET6, host.c_str(),
                     &ignored) == 1;
}

bool is_listed(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::any_of(
      list, [item](const std::string& entry) { return entry == "*" || lower_case(entry) == item; });
}

}  // namespace

void check_host_and_origin(const RequestHead& head, const Settings& settings) {
  const std::string authority = lower_case(head.header("host"));
  const std::string host{host_in(authority)};
  if (host != "localhost" && !is_address(host) && host != lower_case(host_in(settings.listen)) &&
      !is_listed(settings.allowed_hosts, host) && !is_listed(settings.allowed_hosts, authority)) {
    throw Error{Code::permission_denied, "this server does not go by the name " + in_quotes(host) +
                                             "; add it to [server] allowed_hosts"};
  }
  const std::string origin = lower_case(head.header("origin"));
  const std::size_t scheme_end = origin.find("://");
  const std::string site = scheme_end != std::string::npos ? origin.substr(scheme_end + 3) : "";
  // Another port of loopback is no exception, since agents' own servers listen there.
  if (!origin.empty() && site != authority && !is_listed(settings.allowed_origins, origin)) {
    throw Error{Code::permission_denied, "requests from pages at " + in_quotes(origin) +
                                             " are refused; add it to [server] allowed_origins"};
  }
}

std::string scheme_of(const RequestHead& head, const Settings& settings) {
  return settings.tls || head.header("x-forwarded-proto") == "https" ? "https://" : "http://";
}

bool is_same_secret(std::string_view one, std::string_view other) {
  // Digests are compared, so that the time taken does not reveal the length either.
  const std::string digest = sha256({one});
  return CRYPTO_memcmp(digest.data(), sha256({other}).data(), digest.size()) == 0;
}

}  // namespace envhost::server::http
