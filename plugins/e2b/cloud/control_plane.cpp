#include "cloud/control_plane.hpp"

#include <envhost/variable.hpp>

#include "http/status.hpp"
#include "text/random_id.hpp"

namespace envhost::e2b {
namespace {

using http_client::Response;

constexpr const char* default_domain = "e2b.app";
constexpr const char* default_url = "https://api.e2b.app";
// These domains serve every sandbox under one host name.
constexpr std::array<std::string_view, 3> shared_domains{"e2b.app", "e2b.dev", "e2b.pro"};

std::optional<std::string> setting_or(const std::optional<std::string>& given, const char* name) {
  return given && !given->empty() ? given : variable(name);
}

std::optional<std::string> checked_url(std::optional<std::string> url, const std::string& setting) {
  if (url) {
    if ((!url->starts_with("http://") && !url->starts_with("https://")) ||
        url->find('@') != std::string::npos) {
      throw Error{Code::invalid_argument,
                  "[e2b] " + setting + " must start with http:// or https://, and name no user"};
    }
    url->erase(url->find_last_not_of('/') + 1);
  }
  return url;
}

bool lacks_route(const Response& response) {
  return response.status == 404 || response.status == 405;
}

template <int status>
bool invites_retry_or_is(const Response& response) {
  return http_client::invites_retry(response) ||
         (response.status == status && response.header("should-retry").empty());
}

}  // namespace

bool is_sandbox_id(std::string_view text) {
  return !text.empty() && text.size() <= 128 && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
}

ControlPlane::ControlPlane(const Settings& settings)
    : settings_{settings},
      key_{settings.api_key.value_or("")},
      domain_{setting_or(settings.domain, "E2B_DOMAIN")},
      url_{checked_url(setting_or(settings.api_url, "E2B_API_URL"), "api_url")
               .value_or("https://api." + domain_.value_or(default_domain))},
      sandbox_url_{
          checked_url(setting_or(settings.sandbox_url, "E2B_SANDBOX_URL"), "sandbox_url")} {}

SandboxAccess ControlPlane::create(int cancel_fd) {
  StringMap env = settings_.env;
  const Response response = post_v2_or_v1("/sandboxes",
                                          {{"templateID", settings_.template_id},
                                           {"timeout", settings_.timeout},
                                           {"envVars", to_json(env)}},
                                          cancel_fd);
  if (response.status == 404) {
    throw Error{Code::not_found, "E2B at " + url_ + " has no template " +
                                     in_quotes(settings_.template_id) + " (" +
                                     describe_failure(response, key_) + "); check [e2b] template"};
  }
  check(response, "create a sandbox");
  return access_in(response);
}

std::optional<SandboxAccess> ControlPlane::connect(const std::string& id, int cancel_fd) {
  const Response response =
      post_v2_or_v1("/sandboxes/" + id + "/connect", {{"timeout", settings_.timeout}}, cancel_fd);
  if (response.status == 404) {
    return {};
  }
  check(response, "connect to the sandbox " + id);
  return access_in(response);
}

SandboxState ControlPlane::state_of(const std::string& id) {
  const Response response = send({.url = "/sandboxes/" + id},
                                 {.within_ms = 3000, .attempt_ms = 5000, .most_failures = 2});
  if (response.status == 404) {
    return SandboxState::gone;
  }
  check(response, "look up the sandbox " + id);
  return string_at(parse_or_null(response.body), {"state"}) == "paused" ? SandboxState::paused
                                                                        : SandboxState::running;
}

void ControlPlane::refresh(const std::string& id, std::int64_t seconds, int cancel_fd) {
  const std::string body = to_text(json::object{{"duration", seconds}});
  const Response response = send({.method = "POST",
                                  .url = "/sandboxes/" + id + "/refreshes",
                                  .body = body,
                                  .cancel_fd = cancel_fd});
  if (response.status != 404) {
    check(response, "keep the sandbox " + id + " alive");
  }
}

void ControlPlane::pause(const std::string& id, int cancel_fd) {
  // Saving a large sandbox's memory takes a while.
  const Response response = send({.method = "POST",
                                  .url = "/sandboxes/" + id + "/pause",
                                  .body = "{}",
                                  .cancel_fd = cancel_fd},
                                 {.attempt_ms = 300'000});
  if (response.status != 404 && response.status != 409) {
    check(response, "pause the sandbox " + id);
  }
}

// A 500 is retried: E2B sends it if a node or its database fails, and no timeout would end a paused
// sandbox.
void ControlPlane::kill(const std::string& id, int cancel_fd) {
  const Response response =
      send({.method = "DELETE", .url = "/sandboxes/" + id, .cancel_fd = cancel_fd},
           {.within_ms = 20'000, .attempt_ms = 20'000, .wanted = invites_retry_or_is<500>});
  if (response.status != 404) {
    check(response, "kill the sandbox " + id);
  }
}

Response ControlPlane::send(http_client::Request request, const http_client::Retries& retries) {
  if (key_.empty()) {
    throw Error{Code::permission_denied, "E2B needs an API key; set E2B_API_KEY or [e2b] api_key"};
  }
  request.url.insert(0, url_);
  request.headers.emplace_back("X-API-Key", key_);
  if (!request.body.empty()) {
    request.headers.emplace_back("Content-Type", "application/json");
  }
  try {
    return send_with_retries(client_, std::move(request), retries);
  } catch (const http_client::Failure& failure) {
    throw Error{Code::unavailable, "cannot reach E2B at " + url_ + ": " + failure.what()};
  }
}

Response ControlPlane::post_v2_or_v1(const std::string& path, json::object body, int cancel_fd) {
  const bool creates = path == "/sandboxes";
  const auto post = [&](const std::string& route) {
    const std::string text = to_text(body);
    http_client::Request request{
        .method = "POST", .url = route, .body = text, .cancel_fd = cancel_fd};
    if (creates) {
      request.headers.emplace_back("Idempotency-Key", random_id(32));
      return send(std::move(request));
    }
    // 409 means that the sandbox is being killed, or resumed by another client. A retry tells
    // which.
    return send(std::move(request), {.wanted = invites_retry_or_is<409>});
  };
  Response response = post("/v2" + path);
  if (!lacks_route(response)) {
    return response;
  }
  if (creates) {
    body["secure"] = true;  // otherwise anyone who knows the sandbox's id could use it
  }
  Response old = post(path);
  // If the server has retired the old route, its answer on the new route is the real one.
  return old.status == 405 || old.status == 410 ? response : old;
}

void ControlPlane::check(const Response& response, const std::string& attempt) const {
  if (response.status == 401) {
    throw Error{Code::permission_denied,
                "E2B at " + url_ + " refused the API key; check E2B_API_KEY or [e2b] api_key"};
  }
  if (!response.succeeded()) {
    throw Error{
        http_client::code_of_refusal(response.status),
        "E2B at " + url_ + " would not " + attempt + ": " + describe_failure(response, key_)};
  }
}

SandboxAccess ControlPlane::access_in(const Response& response) const {
  const json::value sandbox = parse_or_null(response.body);
  const std::string id = string_at(sandbox, {"sandboxID"});
  if (!is_sandbox_id(id)) {
    throw Error{Code::unavailable,
                "the answer from " + url_ + " names no sandbox; check [e2b] api_url"};
  }
  return {id, envd_url(id, string_at(sandbox, {"domain"})), string_at(sandbox, {"envdAccessToken"}),
          string_at(sandbox, {"envdVersion"})};
}

std::string ControlPlane::envd_url(const std::string& id, std::string domain) const {
  if (sandbox_url_) {
    return *sandbox_url_;
  }
  // Files that are meant for one's own server must not go to the cloud for want of a setting.
  const bool is_plain = url_.starts_with("http://");
  if (is_plain || (domain.empty() && !domain_ && url_ != default_url)) {
    return url_;
  }
  if (domain.empty()) {
    domain = domain_.value_or(default_domain);
  }
  return std::ranges::count(shared_domains, domain) > 0 ? "https://sandbox." + domain
                                                        : "https://49983-" + id + '.' + domain;
}

}  // namespace envhost::e2b
