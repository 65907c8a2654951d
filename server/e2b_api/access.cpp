#include "server/e2b_api/access.hpp"

#include <envhost/base64.hpp>

#include "server/http/digest.hpp"
#include "server/http/guard.hpp"

namespace envhost::host::e2b {
namespace {

http::Refusal unauthenticated(const std::string& why) {
  return {401, Code::permission_denied, why};
}

std::string signature_for(const http::RequestHead& head, const std::string& token) {
  const std::string_view expiry = head.parameter("signature_expiration");
  std::string digest = base64::encode(
      http::sha256({head.parameter("path"), head.method == "GET" ? ":read:" : ":write:",
                    head.parameter("username"), ":", token, expiry.empty() ? "" : ":", expiry}));
  return "v1_" + digest.erase(digest.find('='));
}

// Such a URL names no sandbox, so each one's token is tried.
SandboxRef sandbox_that_signed(const http::RequestHead& head, Sandboxes& sandboxes) {
  for (const SandboxRef& sandbox : sandboxes.all()) {
    if (http::is_same_secret(head.parameter("signature"),
                             signature_for(head, sandbox->notes().access_token))) {
      const std::string_view expiry = head.parameter("signature_expiration");
      if (!expiry.empty() && http::count_in(expiry).value_or(0) < now_ms() / 1000) {
        throw unauthenticated("signature is already expired");
      }
      return sandbox;
    }
  }
  throw unauthenticated("invalid signature, or its sandbox is gone");
}

}  // namespace

http::Refusal not_running(bool is_paused) {
  return {502, Code::unavailable,
          std::string{"The sandbox was not found"} +
              (is_paused ? " running: it is paused, and connect resumes it" : "")};
}

SandboxRef sandbox_opened_by(const http::RequestHead& head, Sandboxes& sandboxes) {
  const std::string_view token = head.header("x-access-token");
  if (token.empty() && head.path() == "/files" && head.query.contains("signature")) {
    return sandbox_that_signed(head, sandboxes);
  }
  if (token.empty() || head.header("e2b-sandbox-id").empty()) {
    throw unauthenticated("send the headers E2b-Sandbox-Id and X-Access-Token");
  }
  SandboxRef sandbox = sandboxes.find(head.header("e2b-sandbox-id"));
  if (!sandbox) {
    throw not_running();
  }
  if (!http::is_same_secret(token, sandbox->notes().access_token)) {
    throw unauthenticated("the access token is not this sandbox's");
  }
  return sandbox;
}

std::string user_named_by(const http::RequestHead& head) {
  constexpr std::string_view scheme = "Basic ";
  // A signature covers only the query's.
  if (head.path() == "/files" || !head.header("authorization").starts_with(scheme)) {
    return std::string{head.parameter("username")};
  }
  const std::string both =
      base64::decode(std::string{head.header("authorization").substr(scheme.size())});
  return both.substr(0, both.find(':'));
}

}  // namespace envhost::host::e2b
