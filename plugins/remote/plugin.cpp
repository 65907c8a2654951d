// The remote backend: every call goes to an environment that an envhost serve keeps.
#include <envhost/plugin.hpp>

#include "link/port_forwarder.hpp"
#include "server.hpp"
#include "wire/page_link.hpp"

namespace envhost::remote {
namespace {

constexpr const char* environments = "/v1/environments";
// Creating an environment may pull an image.
constexpr std::int64_t create_ms = 1'800'000;
constexpr std::int64_t describe_ms = 60'000;
constexpr std::int64_t delete_ms = 120'000;

json::object creation_body(Settings settings) {
  json::object body = to_object(settings);
  for (const char* own : {"url", "environment", "token", "ca_file", "working_dir", "timeout"}) {
    body.erase(own);
  }
  if (settings.working_dir) {
    body["workingDir"] = *settings.working_dir;
  }
  if (settings.timeout) {
    body["timeoutMs"] = settings.timeout->ms;
  }
  return body;
}

class Remote final : public Backend {
 public:
  using Settings = remote::Settings;

  explicit Remote(const Setup& setup) : Remote{setup, from_object<Settings>(setup.settings)} {}

  Result call(Call& call) override {
    if (call.operation == Prepare::about.name) {
      return {};
    }
    // The port is wanted on this machine, and not on the server's.
    if (call.operation == ForwardPort::about.name) {
      return to_object(forwarder_.forward(from_object<ForwardPort>(call.arguments.object()), call));
    }
    const auto operation = std::ranges::find(operations_, call.operation, &Description::name);
    return operation != operations_.end() ? forward(call, *operation) : Backend::call(call);
  }

  void close(Closing how) override {
    forwarder_.stop();
    if (is_own_ && how == Closing::destroy) {
      delete_environment();
    }
  }

 private:
  void declare_traits(Traits& traits) const override {
    traits.isolated = served_.isolated;
    traits.switches_users = served_.switches_users;
    traits.own_files = is_own_ && served_.own_files;
    // The server has derived what it can, and keeps the internal operations to itself.
    traits.complete = true;
  }

  Remote(const Setup& setup, const Settings& settings)
      : Backend{setup}, server_{settings, setup}, is_own_{!settings.environment} {
    const json::object options = creation_body(settings);
    if (settings.environment && !options.empty()) {
      throw Error{Code::invalid_argument,
                  in_quotes(options.begin()->key()) +
                      " is for creating an environment; drop it or \"environment\""};
    }
    id_ = settings.environment ? *settings.environment : create_environment(to_text(options));
    try {
      // With an empty id, only the server itself is reached, and none of its environments opens.
      Describe::Result described = id_.empty() ? Describe::Result{} : fetch_description();
      operations_ = std::move(described.operations);
      served_ = described.traits.value_or(Traits{});
    } catch (...) {
      close(Closing::destroy);
      throw;
    }
    for (const Description& operation : operations_) {
      declare(operation);
    }
    offer<wire::MakePageLink>([this](wire::MakePageLink, Call& call) {
      return from_object<wire::MakePageLink::Result>(server_
                                                         .ask({.method = "POST",
                                                               .url = "/v1/page-links",
                                                               .deadline = after_ms(describe_ms),
                                                               .cancel_fd = call.cancel_fd})
                                                         .object());
    });
  }

  [[nodiscard]] std::string path() const {
    return std::string{environments}.append("/").append(http_client::url_escaped(id_));
  }

  std::string create_environment(const std::string& body) {
    const Document created = server_.ask({.method = "POST",
                                          .url = environments,
                                          .headers = {{"Content-Type", "application/json"}},
                                          .body = body,
                                          .deadline = after_ms(create_ms)});
    return std::string{text_at(created.object(), "id")};
  }

  Describe::Result fetch_description() {
    http_client::Response response = server_.send(
        {.url = path() + "/operations", .is_repeatable = true, .deadline = after_ms(describe_ms)});
    if (const auto error = response.status == 404 ? error_in(response.body) : std::nullopt) {
      if (error->details().kind == "no_route") {
        throw Error{Code::not_found, server_.name() + " has no API at that path; give the URL " +
                                         "that envhost serve printed, with no /v1 or /mcp"};
      }
      throw Error{Code::not_found, server_.name() + " has no environment " + in_quotes(id_) +
                                       "; GET /v1/environments lists those it has"};
    }
    return from_object<Describe::Result>(server_.result_of(std::move(response)).object());
  }

  void delete_environment() {
    try {
      server_.ask({.method = "DELETE",
                   .url = path(),
                   .is_repeatable = true,
                   .deadline = after_ms(delete_ms)});
    } catch (const Error& error) {
      if (error.code() != Code::not_found) {
        setup().log(LogLevel::warning,
                    "cannot delete the environment " + in_quotes(id_) + ": " + error.what());
      }
    }
  }

  Result forward(Call& call, const Description& operation) {
    const Context context = call.known_context();
    json::object& arguments = call.arguments.edit();
    if (!context.execution_id.empty()) {
      arguments["executionId"] = context.execution_id;
    }
    if (context.user && operation.takes_user) {
      arguments["user"] = *context.user;
    }
    http_client::Request request{.method = "POST",
                                 .url = path() + '/' + http_client::url_escaped(operation.name),
                                 .body = call.arguments.text(),
                                 .source = operation.takes_bytes ? call.input : nullptr,
                                 .is_repeatable = operation.read_only,
                                 .cancel_fd = call.cancel_fd};
    if (context.output_limit) {
      request.headers.emplace_back("Envhost-Output-Limit", std::to_string(*context.output_limit));
    }
    if (context.read_set) {
      request.headers.emplace_back("Envhost-Read-Set", http_client::url_escaped(*context.read_set));
    }
    if (request.source != nullptr) {
      request.headers.emplace_back("Content-Type", "application/octet-stream");
      request.headers.emplace_back("Envhost-Arguments-Length", std::to_string(request.body.size()));
    } else {
      request.headers.emplace_back("Content-Type", "application/json");
    }
    return request.source != nullptr || call.output != nullptr
               ? stream_call(server_, std::move(request), call.output)
               : server_.ask(std::move(request));
  }

  Server server_;
  bool is_own_;
  std::string id_;
  std::vector<Description> operations_;
  Traits served_;
  link::PortForwarder forwarder_{[this](Call connection) { call(connection); }};
};

}  // namespace
}  // namespace envhost::remote

ENVHOST_PLUGIN(envhost::remote::Remote, "remote", ENVHOST_VERSION,
               "Works in an environment that an envhost server keeps.")
