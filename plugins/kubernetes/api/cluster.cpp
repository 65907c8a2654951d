#include "api/cluster.hpp"

#include <atomic>
#include <boost/algorithm/string/trim.hpp>
#include <map>

#include "api/authenticator.hpp"
#include "api/exec_stream.hpp"
#include "http/retry.hpp"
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

// Both overloads build an error that names the cause and the fix.
ApiError explain(const http_client::Response& response, const KubeContext& context,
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
  const bool has_own_proxy = context.cluster.has("proxy-url");
  return {Code::unavailable, "cannot reach " + server + reason + "check that it is up, and the " +
                                 (has_own_proxy ? "proxy-url" : "server") + " of " +
                                 context.cluster.origin() +
                                 (has_own_proxy || endpoint.options.proxy.empty()
                                      ? ""
                                      : ", and the proxy that HTTPS_PROXY or HTTP_PROXY names")};
}

using http_client::Failure;
using http_client::Request;
using http_client::Response;
using http_client::url_escaped;

constexpr std::size_t max_response_bytes = 64 * limits::mib;
constexpr std::size_t max_event_bytes = 16 * limits::mib;
constexpr std::size_t max_error_body_bytes = limits::mib;
constexpr std::int64_t default_timeout_ms = 30'000;

using Attempt = std::function<Response(http_client::Client&, Request&)>;

struct RetryPolicy {
  std::int64_t within_ms = default_timeout_ms;
  bool is_repeatable = false;  // if false, retry only after 401 and 429, which have no effect
};

class ApiServer : public Cluster {
 public:
  explicit ApiServer(KubeContext context)
      : context_{std::move(context)},
        endpoint_{context_.cluster},
        authenticator_{context_, endpoint_} {}

  [[nodiscard]] const std::string& server() const override { return endpoint_.server; }
  [[nodiscard]] const std::string& namespace_name() const override {
    return context_.namespace_name;
  }

  json::object request(std::string_view method, const std::string& path, const json::object* body,
                       int cancel_fd, std::int64_t retry_ms) override {
    const std::string text = body != nullptr ? to_text(*body) : "";
    const auto attempt = [&](http_client::Client& client, Request& request) {
      request.method = method;
      request.body = text;
      if (body != nullptr) {
        request.headers.emplace_back("Content-Type", method == "PATCH"
                                                         ? "application/merge-patch+json"
                                                         : "application/json");
      }
      request.max_body_bytes = max_response_bytes;
      request.deadline = after_ms(std::clamp<std::int64_t>(retry_ms, 10'000, 60'000));
      return client.send(request);
    };
    const Response response = send_authenticated(path, cancel_fd, {retry_ms, true}, attempt);
    // An empty answer to a GET is an error, or it would pass for no containers or no pods.
    return response.body.empty() && method != "GET" ? json::object{} : parse(response.body);
  }

  bool watch(const std::string& path,
             const std::function<bool(std::string_view, const json::object&)>& on_event,
             Deadline deadline, int cancel_fd) override {
    bool is_satisfied = false;
    std::string line;
    const auto take = [&](std::string_view bytes) {
      for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
           bytes.remove_prefix(end + 1)) {
        if (line.append(bytes.substr(0, end)).empty()) {
          continue;
        }
        const json::object event = parse(std::exchange(line, {}));
        const json::value* object = event.if_contains("object");
        if (text_at(event, "type") == "ERROR" || object == nullptr || !object->is_object()) {
          return http_client::Wanted::enough;
        }
        is_satisfied = on_event(text_at(event, "type"), object->get_object());
        if (is_satisfied) {
          return http_client::Wanted::enough;
        }
      }
      if (line.append(bytes).size() > max_event_bytes) {
        throw Error{Code::too_large, "an event from the Kubernetes API server is over 16 MiB"};
      }
      return http_client::Wanted::more;
    };
    const auto attempt = [&](http_client::Client& client, Request& request) {
      request.deadline = deadline;
      return follow(client, request, take);
    };
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        deadline.value_or(*after_ms(default_timeout_ms)) - Clock::now());
    send_authenticated(path + (path.find('?') == std::string::npos ? '?' : '&') + "watch=true",
                       cancel_fd, {std::min(left.count(), default_timeout_ms)}, attempt);
    return is_satisfied;
  }

  std::unique_ptr<Exec> exec(const ExecTarget& target, const std::vector<std::string>& argv,
                             int cancel_fd) override {
    std::string path =
        "pods/" + url_escaped(target.pod) + "/exec?stdin=true&stdout=true&stderr=true";
    path += target.container.empty() ? "" : "&container=" + url_escaped(target.container);
    for (const std::string& argument : argv) {
      path += "&command=" + url_escaped(argument);
    }
    std::string key;
    http_client::Upgraded upgraded;
    send_authenticated(path, cancel_fd, {},
                       [&](const http_client::Client& client, Request& request) {
                         key = new_websocket_key();
                         std::ranges::move(exec_headers(key), std::back_inserter(request.headers));
                         request.max_body_bytes = max_error_body_bytes;
                         request.deadline = after_ms(default_timeout_ms);
                         upgraded = client.upgrade(request, "websocket");
                         return upgraded.response;
                       });
    return std::make_unique<ExecStream>(std::move(upgraded), key);
  }

 private:
  // Streams a successful response's body to `take`. A disconnect or the deadline is a normal end.
  static Response follow(http_client::Client& client, Request& request,
                         const std::function<http_client::Wanted(std::string_view)>& take) {
    Response response;
    request.on_head = [&](const Response& head) { response = head; };
    request.on_body = [&](std::string_view bytes) {
      if (response.succeeded()) {
        return take(bytes);
      }
      return response.body.append(bytes).size() > max_error_body_bytes ? http_client::Wanted::enough
                                                                       : http_client::Wanted::more;
    };
    try {
      client.send(request);
    } catch (const Failure&) {
      if (response.status == 0 && (!request.deadline || Clock::now() < *request.deadline)) {
        throw;
      }
    }
    return response.status == 0 ? Response{.status = 204} : response;
  }

  // Renews the credentials after a 401, and retries by `policy`. Throws unless the status is below
  // 300.
  Response send_authenticated(const std::string& path, int cancel_fd, RetryPolicy policy,
                              const Attempt& attempt) {
    const std::string url = server() + "/api/v1/namespaces/" + url_escaped(namespace_name()) +
                            (path.empty() ? "" : '/' + path);
    Backoff backoff{policy.within_ms};
    std::shared_ptr<const Session> refused;
    for (;;) {
      const std::shared_ptr<const Session> session =
          authenticator_.session(cancel_fd, refused.get());
      Request request{
          .url = url, .headers = session->headers, .is_repeatable = true, .cancel_fd = cancel_fd};
      request.headers.emplace_back("Accept", "application/json, */*");
      try {
        Response response = attempt(*session->client, request);
        has_answered_ = true;
        if (response.status < 300) {
          return response;
        }
        if (response.status == 401 && !refused) {
          refused = session;
          continue;
        }
        const bool should_retry =
            policy.is_repeatable ? http_client::invites_retry(response) : response.status == 429;
        if (!should_retry || !backoff.wait(cancel_fd, http_client::retry_after_ms(response))) {
          throw explain(response, context_, endpoint_);
        }
      } catch (const Failure& failure) {
        // The certificate and its key may have been read between the renewals of their files.
        if (failure.cause() == Failure::Cause::own_certificate && !refused) {
          refused = session;
          continue;
        }
        if (!policy.is_repeatable || !is_transient(failure) || !backoff.wait(cancel_fd)) {
          throw explain(failure, context_, endpoint_);
        }
      }
    }
  }

  // A server that has never been reached is more likely a wrong address than one that restarts.
  [[nodiscard]] bool is_transient(const Failure& failure) const {
    return (has_answered_ || failure.was_sent()) &&
           failure.cause() != Failure::Cause::certificate &&
           failure.cause() != Failure::Cause::own_certificate;
  }

  [[nodiscard]] json::object parse(std::string_view text) const {
    try {
      return parse_object(text);
    } catch (const Error&) {
      throw Error{Code::unavailable, server() +
                                         " does not answer as a Kubernetes API server does; "
                                         "check the server of " +
                                         context_.cluster.origin()};
    }
  }

  KubeContext context_;
  Endpoint endpoint_;
  Authenticator authenticator_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::shared_ptr<Cluster> Cluster::find(const ClusterSelector& selector) {
  static std::mutex mutex;
  static std::map<std::array<std::optional<std::string>, 3>, std::weak_ptr<Cluster>> known;
  const std::scoped_lock lock{mutex};
  std::erase_if(known, [](const auto& one) { return one.second.expired(); });
  std::weak_ptr<Cluster>& place =
      known[{selector.kubeconfig, selector.context, selector.namespace_name}];
  std::shared_ptr<Cluster> cluster = place.lock();
  if (!cluster) {
    cluster = std::make_shared<ApiServer>(
        choose_context(selector, ProcessEnvironment::of_this_process()));
    place = cluster;
  }
  return cluster;
}

}  // namespace envhost::kubernetes
