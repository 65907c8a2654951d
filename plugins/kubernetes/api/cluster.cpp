#include "api/cluster.hpp"

#include <atomic>
#include <map>

#include "api/exec_stream.hpp"
#include "api/explanations.hpp"
#include "api/sign_in.hpp"
#include "http/retry.hpp"

namespace envhost::kubernetes {
namespace {

using http_client::Failure;
using http_client::Request;
using http_client::Response;
using http_client::url_escaped;

constexpr std::size_t max_answer_bytes = 64 * limits::mib;
constexpr std::size_t max_event_bytes = 16 * limits::mib;
constexpr std::size_t max_refusal_bytes = limits::mib;
constexpr std::int64_t patience_ms = 30'000;

using Attempt = std::function<Response(http_client::Client&, Request&)>;

struct Persistence {
  std::int64_t within_ms = patience_ms;
  bool is_repeatable = false;  // else only after 401 and 429, when nothing was done
};

class ApiServer : public Cluster {
 public:
  explicit ApiServer(KubeContext context)
      : context_{std::move(context)}, endpoint_{context_.cluster}, sign_in_{context_, endpoint_} {}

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
      request.max_body_bytes = max_answer_bytes;
      request.deadline = after_ms(std::clamp<std::int64_t>(retry_ms, 10'000, 60'000));
      return client.send(request);
    };
    const Response response = ask(path, cancel_fd, {retry_ms, true}, attempt);
    // An empty answer to a question would pass for a pod with no containers, or for no pods.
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
        deadline.value_or(*after_ms(patience_ms)) - Clock::now());
    ask(path + (path.find('?') == std::string::npos ? '?' : '&') + "watch=true", cancel_fd,
        {std::min(left.count(), patience_ms)}, attempt);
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
    ask(path, cancel_fd, {}, [&](const http_client::Client& client, Request& request) {
      key = new_websocket_key();
      std::ranges::move(exec_headers(key), std::back_inserter(request.headers));
      request.max_body_bytes = max_refusal_bytes;
      request.deadline = after_ms(patience_ms);
      upgraded = client.upgrade(request, "websocket");
      return upgraded.response;
    });
    return std::make_unique<ExecStream>(std::move(upgraded), key);
  }

 private:
  // Passes on a good answer's body as it comes. To be cut off, or to reach the deadline, ends it.
  static Response follow(http_client::Client& client, Request& request,
                         const std::function<http_client::Wanted(std::string_view)>& take) {
    Response response;
    request.on_head = [&](const Response& head) { response = head; };
    request.on_body = [&](std::string_view bytes) {
      if (response.succeeded()) {
        return take(bytes);
      }
      return response.body.append(bytes).size() > max_refusal_bytes ? http_client::Wanted::enough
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

  // Returns only an answer that is no refusal.
  Response ask(const std::string& path, int cancel_fd, Persistence persistence,
               const Attempt& attempt) {
    const std::string url = server() + "/api/v1/namespaces/" + url_escaped(namespace_name()) +
                            (path.empty() ? "" : '/' + path);
    Backoff backoff{persistence.within_ms};
    std::shared_ptr<const Session> refused;
    for (;;) {
      const std::shared_ptr<const Session> session = sign_in_.session(cancel_fd, refused.get());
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
        const bool may_pass = persistence.is_repeatable ? http_client::invites_retry(response)
                                                        : response.status == 429;
        if (!may_pass || !backoff.wait(cancel_fd, http_client::retry_after_ms(response))) {
          throw explain(response, context_, endpoint_);
        }
      } catch (const Failure& failure) {
        if (!persistence.is_repeatable || !may_mend(failure) || !backoff.wait(cancel_fd)) {
          throw explain(failure, context_, endpoint_);
        }
      }
    }
  }

  // A server that has never been reached is more likely a wrong address than one that restarts.
  [[nodiscard]] bool may_mend(const Failure& failure) const {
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
  SignIn sign_in_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::shared_ptr<Cluster> Cluster::find(const ClusterChoice& choice) {
  static std::mutex mutex;
  static std::map<std::array<std::optional<std::string>, 3>, std::weak_ptr<Cluster>> known;
  const std::scoped_lock lock{mutex};
  std::erase_if(known, [](const auto& one) { return one.second.expired(); });
  std::weak_ptr<Cluster>& place = known[{choice.kubeconfig, choice.context, choice.namespace_name}];
  std::shared_ptr<Cluster> cluster = place.lock();
  if (!cluster) {
    cluster = std::make_shared<ApiServer>(choose_context(choice, Surroundings::of_this_process()));
    place = cluster;
  }
  return cluster;
}

}  // namespace envhost::kubernetes
