#include "api/explanations.hpp"

#include <boost/algorithm/string/trim.hpp>

#include "http/status.hpp"

namespace envhost::kubernetes {
namespace {

constexpr std::size_t longest_message = 4000;

Code code_of(int status, std::string_view reason) {
  if (status == 409) {
    return reason == "AlreadyExists" ? Code::already_exists : Code::busy;
  }
  return http_client::code_of_refusal(status);
}

// RBAC says `User "u" cannot VERB resource "RESOURCE" in ...`. Quotas and policies say 403 too.
std::string missing_permission(const std::string& message) {
  constexpr std::string_view before = "\" cannot ";
  constexpr std::string_view between = " resource \"";
  const std::size_t verb = message.find(before);
  const std::size_t middle = message.find(between, verb);
  if (middle == std::string::npos || middle < verb + before.size()) {
    return "";
  }
  const std::string rest = message.substr(middle + between.size());
  return "; bind that user to a role that allows " +
         in_quotes(message.substr(verb + before.size(), middle - verb - before.size())) + " on " +
         in_quotes(rest.substr(0, rest.find('"')));
}

}  // namespace

Refusal explain(const http_client::Response& response, const KubeContext& context,
                const Endpoint& endpoint) {
  boost::system::error_code problem;
  const json::value body = json::parse(response.body, problem);
  const json::object status = body.is_object() ? body.get_object() : json::object{};
  const std::string reason{text_at(status, "reason")};
  std::string message{text_at(status, "message").substr(0, longest_message)};
  if (response.status == 401) {
    message = "the Kubernetes API server at " + endpoint.server +
              " did not accept the credentials (401) of " + context.user.origin() +
              "; they may have expired, so sign in again or renew them, and restart " +
              "a running envhost if that changes the kubeconfig itself";
  } else if (message.empty()) {
    message = "the Kubernetes API server at " + endpoint.server + " answered " +
              std::to_string(response.status) +
              (response.body.empty() ? "" : ": " + in_quotes(boost::trim_copy(response.body)));
  } else if (response.status == 403) {
    message += missing_permission(message);
  }
  if (!endpoint.has_tls() && (response.status == 401 || response.status == 403)) {
    message += "; no credentials are sent over http, so use the server's https address";
  }
  utf8::repair(message);
  return {code_of(response.status, reason), message, response.status, reason};
}

Error explain(const http_client::Failure& failure, const KubeContext& context,
              const Endpoint& endpoint) {
  using enum http_client::Failure::Cause;
  const std::string server = "the Kubernetes API server at " + endpoint.server;
  const std::string reason = std::string{" ("} + failure.what() + "); ";
  if (failure.cause() == certificate) {
    return {Code::unavailable, "the certificate of " + server + " is not trusted" + reason +
                                   "check certificate-authority and tls-server-name of " +
                                   context.cluster.origin()};
  }
  if (failure.cause() == own_certificate) {
    return {Code::unavailable, "cannot use the client certificate of " + context.user.origin() +
                                   reason + "it and its key must match, in PEM with no password"};
  }
  return {Code::unavailable, "cannot reach " + server + reason + "check that it is up, and the " +
                                 (endpoint.options.proxy.empty() ? "server" : "proxy-url") +
                                 " of " + context.cluster.origin()};
}

}  // namespace envhost::kubernetes
