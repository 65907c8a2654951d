#include "server/e2b_api/api.hpp"

#include "server/e2b_api/daemon.hpp"
#include "server/http/guard.hpp"

namespace envhost::server::e2b {
namespace {

constexpr std::size_t largest_control_body = limits::mib;

bool is_rpc(const http::RequestHead& head) {
  return head.segments[0] == "process.Process" || head.segments[0] == "filesystem.Filesystem";
}

bool is_for_daemon(const http::RequestHead& head) {
  return is_rpc(head) || head.path() == "/files" || head.path() == "/health" ||
         !head.header("e2b-sandbox-id").empty();
}

http::HttpError not_served(const http::RequestHead& head) {
  return {501, Code::unsupported,
          "envhost does not serve " + head.method + ' ' + in_quotes(head.path()) +
              " of E2B's API; its docs/reference/e2b-compatibility.md lists what works"};
}

void send_error(Exchange& exchange, const http::HttpError& failure) {
  const int status = failure.http_status();
  if (is_rpc(exchange.head()) && (status != 502 || !exchange.responder().withdraw_stream()) &&
      (status != 401 || exchange.head().media_type() != stream_type ||
       !exchange.head().header("x-access-token").empty())) {
    send_rpc_error(exchange, failure);
  } else if (exchange.responder().withdraw_stream()) {
    Response response =
        http::json_response(status, json::object{{"code", status}, {"message", failure.what()}});
    response.headers = failure.headers();
    exchange.send(response);
  }
}

// E2B's SDKs recognise a wrong path and a full disk by these statuses.
http::HttpError with_files_status(const http::HttpError& failure, bool body_was_refused) {
  int status = failure.http_status();
  if (failure.code() == Code::is_directory || failure.code() == Code::not_directory) {
    status = 400;
  } else if (failure.code() == Code::too_large && !body_was_refused) {
    status = 507;
  }
  return {status, failure.code(), failure.what(), failure.headers()};
}

// Lets the pages of allowed_origins read the daemon's answers. Returns true for a preflight, which
// bears no token and is answered here.
bool answers_browser(Exchange& exchange, const Settings& settings) {
  const http::RequestHead& head = exchange.head();
  const std::string origin{head.header("origin")};
  if (origin.empty() || std::ranges::none_of(settings.allowed_origins, [&](const std::string& one) {
        return one == "*" || http::lower_case(one) == http::lower_case(origin);
      })) {
    return false;
  }
  exchange.responder().add_headers({{"Access-Control-Allow-Origin", origin},
                                    {"Access-Control-Expose-Headers", "*"},
                                    {"Vary", "Origin"}});
  if (head.method == "OPTIONS") {
    exchange.send({.status = 204,
                   .headers = {{"Access-Control-Allow-Methods", "GET, POST"},
                               {"Access-Control-Allow-Headers",
                                std::string{head.header("access-control-request-headers")}},
                               {"Access-Control-Max-Age", "7200"}}});
  }
  return head.method == "OPTIONS";
}

void expect_type(const Exchange& exchange, std::string_view type) {
  if (exchange.head().media_type() != type) {
    throw Error{Code::unsupported, "this method takes only " + std::string{type}};
  }
}

}  // namespace

Api::Api(Fleet& fleet, http::Idempotency& idempotency, const http::PortProxy& ports,
         const Settings& settings, const http::Tokens& tokens)
    : sandboxes_{fleet},
      snapshots_{fleet.folder().path() / "snapshots", settings.max_environments},
      control_{fleet, sandboxes_, snapshots_, ports},
      idempotency_{idempotency},
      settings_{settings},
      tokens_{tokens} {
  add_control_routes();
  add_daemon_routes();
}

void Api::add_control_routes() {
  for (const char* path : {"/sandboxes", "/v2/sandboxes"}) {
    control_routes_.add("POST", path, create_sandbox);
    control_routes_.add("GET", path, list_sandboxes);
  }
  for (const char* path :
       {"/sandboxes/*/connect", "/v2/sandboxes/*/connect", "/sandboxes/*/resume"}) {
    control_routes_.add("POST", path, connect_sandbox);
  }
  control_routes_.add("GET", "/sandboxes/*", get_sandbox);
  control_routes_.add("GET", "/sandboxes/*/metrics", get_metrics);
  control_routes_.add("DELETE", "/sandboxes/*", kill_sandbox);
  control_routes_.add("POST", "/sandboxes/*/timeout", set_timeout);
  control_routes_.add("POST", "/sandboxes/*/refreshes", refresh_sandbox);
  control_routes_.add("POST", "/sandboxes/*/pause", pause_sandbox);
  control_routes_.add("PUT", "/sandboxes/*/network", update_network);
  control_routes_.add("POST", "/sandboxes/*/fork", fork_sandbox);
  control_routes_.add("POST", "/sandboxes/*/snapshots", create_snapshot);
  control_routes_.add("GET", "/snapshots", list_snapshots);
  control_routes_.add("DELETE", "/templates/*", delete_snapshot);
}

void Api::add_daemon_routes() {
  const auto unary = [this](const char* path,
                            json::object (*method)(DaemonContext&, const json::object&)) {
    daemon_routes_.add("POST", path, [method](DaemonContext& context) {
      Exchange& exchange = context.exchange();
      expect_type(exchange, http::json_type);
      exchange.send(
          http::json_response(200, method(context, http::object_in(exchange.read_body()))));
    });
  };
  const auto streaming = [this](const char* path,
                                void (*method)(DaemonContext&, const json::object&)) {
    daemon_routes_.add("POST", path, [method](DaemonContext& context) {
      Exchange& exchange = context.exchange();
      expect_type(exchange, stream_type);
      Source& body = exchange.stream_body(http::Exchange::Body::upload);
      const std::optional<json::object> request = read_message(body);
      if (!request || read_message(body)) {
        throw Error{Code::invalid_argument, "this method takes exactly one message"};
      }
      method(context, *request);
      end_responses(exchange);
    });
  };
  streaming("/process.Process/Start", start_process);
  streaming("/process.Process/Connect", connect_process);
  unary("/process.Process/List", list_processes);
  unary("/process.Process/SendInput", send_input);
  unary("/process.Process/CloseStdin", close_stdin);
  unary("/process.Process/SendSignal", send_signal);
  unary("/process.Process/Update", update_process);
  daemon_routes_.add("POST", "/process.Process/StreamInput", [](DaemonContext& context) {
    expect_type(context.exchange(), stream_type);
    stream_input(context, context.exchange().stream_body(http::Exchange::Body::interactive));
    end_responses(context.exchange());
  });
  unary("/filesystem.Filesystem/Stat", stat_path);
  unary("/filesystem.Filesystem/MakeDir", make_dir);
  unary("/filesystem.Filesystem/Move", move_path);
  unary("/filesystem.Filesystem/ListDir", list_dir);
  unary("/filesystem.Filesystem/Remove", remove_path);
  streaming("/filesystem.Filesystem/WatchDir", watch_dir);
  unary("/filesystem.Filesystem/CreateWatcher", create_watcher);
  unary("/filesystem.Filesystem/GetWatcherEvents", get_watcher_events);
  unary("/filesystem.Filesystem/RemoveWatcher", remove_watcher);
  daemon_routes_.add("GET", "/files", download);
  daemon_routes_.add("POST", "/files", [this](DaemonContext& context) {
    upload(context, settings_.max_upload_size.bytes);
  });
  daemon_routes_.add("GET", "/health",
                     [](DaemonContext& context) { context.exchange().send({204}); });
}

bool Api::handles(const http::RequestHead& head) {
  constexpr std::array<std::string_view, 4> roots{"sandboxes", "v2", "snapshots", "templates"};
  const auto is_root = [&](std::size_t index) {
    return index < head.segments.size() && std::ranges::count(roots, head.segments[index]) > 0;
  };
  // A client with /v1 in E2B_API_URL by mistake should be told so, and not that its key is wrong.
  if (head.segments[0] == "v1" || head.segments[0] == "mcp") {
    return is_root(1) && !head.header("x-api-key").empty();
  }
  const bool has_bearer = head.header("authorization").starts_with("Bearer ");
  return !head.header("x-api-key").empty() || !head.header("e2b-sandbox-id").empty() ||
         (!has_bearer && (is_for_daemon(head) || is_root(0)));
}

void Api::answer(Exchange& exchange) {
  try {
    if (is_for_daemon(exchange.head()) && answers_browser(exchange, settings_)) {
      return;
    }
    is_for_daemon(exchange.head()) ? answer_daemon(exchange) : answer_control(exchange);
  } catch (...) {
    send_error(exchange, http::current_http_error());
  }
}

void Api::answer_control(Exchange& exchange) {
  const http::RequestHead& head = exchange.head();
  const std::optional<Access> access = tokens_.access_of(head.header("x-api-key"));
  if (!access || access->environment) {
    throw http::HttpError{401, Code::permission_denied,
                          "the API key is missing or wrong; set E2B_API_KEY to the server's token"};
  }
  const ControlRoute* route = control_routes_.find(head);
  if (route == nullptr) {
    throw not_served(head);
  }
  exchange.grant(*access);
  // Every route of one sandbox is guarded here, so that no new route can forget to.
  if (const std::size_t at = head.segments[0] == "v2" ? 1 : 0;
      head.segments[at] == "sandboxes" && head.segments.size() > at + 1) {
    if (const SandboxRef sandbox = sandboxes_.find(head.segments[at + 1]);
        sandbox && !access->reaches(*sandbox->served())) {
      throw no_such_sandbox(sandbox->id());
    }
  }
  if (head.method == "POST") {
    exchange.admit();
  }
  const bool may_be_larger = std::cmp_greater(settings_.max_body_size.bytes, largest_control_body);
  const std::string body =
      may_be_larger ? exchange.read_body(largest_control_body + 1) : exchange.read_body();
  if (body.size() > largest_control_body) {
    throw Error{Code::too_large, "the body, with its variables and metadata, is over 1 MiB"};
  }
  exchange.send(idempotency_.once(
      exchange, body, [&] { return (*route)(control_, {exchange, http::object_in(body)}); }));
}

void Api::answer_daemon(Exchange& exchange) {
  const http::RequestHead& head = exchange.head();
  const SandboxRef sandbox = sandbox_opened_by(head, sandboxes_);
  const auto* route = daemon_routes_.find(head);
  if (route == nullptr) {
    throw not_served(head);
  }
  exchange.admit();
  try {
    if (sandbox->is_paused()) {
      if (!sandbox->notes().auto_resume || head.path() == "/health") {
        throw not_running(/*is_paused=*/true);
      }
      sandbox->resume(default_timeout_seconds);
      sandboxes_.wake_reaper();
    }
    DaemonContext context{exchange, sandbox, user_named_by(head)};
    (*route)(context);
  } catch (...) {
    // On these words the SDKs ask /health, and so tell a kill from a timeout.
    if (!sandboxes_.find(sandbox->id()) && exchange.responder().status() != 0) {
      throw Error{Code::unavailable,
                  "the connection to the sandbox ended before the stream completed"};
    }
    if (!sandboxes_.find(sandbox->id()) || sandbox->is_paused()) {
      throw not_running(sandbox->is_paused());
    }
    if (is_rpc(head)) {
      throw;
    }
    throw with_files_status(http::current_http_error(), exchange.body_failure().has_value());
  }
}

}  // namespace envhost::server::e2b
