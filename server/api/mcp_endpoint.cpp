#include "server/api/mcp_endpoint.hpp"

#include <envhost/base64.hpp>

#include "server/http/responder.hpp"
#include "text/random_id.hpp"

namespace envhost::server::http {
namespace {

using mcp::FaultCode;

constexpr std::size_t max_sessions = 4096;

const json::object& envelope_of(const json::value& message) {
  static const json::object none;
  return message.is_object() ? message.get_object() : none;
}

// A value that a header cannot hold is sent as =?base64?...?=
std::string decoded_header(std::string_view value) {
  constexpr std::string_view start = "=?base64?";
  constexpr std::string_view end = "?=";
  try {
    if (value.starts_with(start) && value.substr(start.size()).ends_with(end)) {
      return base64::decode(
          std::string{value.substr(start.size(), value.size() - start.size() - end.size())});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it matches no name
  }
  return std::string{value};
}

// Checks in the same order as the official server: _meta, the headers, and then the version.
std::optional<mcp::Fault> check_modern_request(const RequestHead& head,
                                               const json::object& message) {
  const json::object& params = mcp::object_at(message, "params");
  std::optional<mcp::Fault> fault = mcp::check_modern(params);
  if (fault && fault->code == FaultCode::invalid_params) {
    return fault;
  }
  const std::string_view method = text_at(message, "method");
  std::vector<std::pair<std::string_view, std::string_view>> mirrored{
      {"MCP-Protocol-Version", mcp::version_of(params)}, {"Mcp-Method", method}};
  if (method == "tools/call" && params.contains("name")) {
    mirrored.emplace_back("Mcp-Name", text_at(params, "name"));
  }
  for (const auto& [name, wanted] : mirrored) {
    const std::string_view given = head.header(lower_case(name));
    if ((name == "Mcp-Name" ? decoded_header(given) : given) != wanted) {
      return mcp::Fault{
          FaultCode::header_mismatch,
          "the header " + std::string{name} + " must be " + in_quotes(wanted) + ", as in the body"};
    }
  }
  return fault;
}

// Checks the header of a message that names no version itself. Returns true if it sent a fault.
bool refuses_version(Exchange& exchange, const json::value& id) {
  const std::string_view version = exchange.head().header("mcp-protocol-version");
  if (version.empty() || version == mcp::modern_version ||
      std::ranges::count(mcp::legacy_versions, version) != 0) {
    return false;
  }
  exchange.send(
      {400, std::string{json_type}, mcp::fault_reply(id, mcp::unsupported_version(version))});
  return true;
}

int status_of(std::optional<FaultCode> fault, bool is_modern) {
  if (!fault) {
    return 200;
  }
  if (!is_modern) {
    return fault == FaultCode::parse_error || fault == FaultCode::invalid_request ? 400 : 200;
  }
  return fault == FaultCode::method_not_found ? 404 : 400;
}

void run_tools(Exchange& exchange, mcp::Exchange& work, int cancel_fd) {
  Responder& responder = exchange.responder();
  const bool streams = exchange.head().accepts(events_type);
  if (streams) {
    responder.plan_stream(event_stream_plan());
  }
  const auto notify = [&](const std::string& notification) {
    try {
      if (streams) {
        responder.write(event_text("message", notification));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): only cancel_fd ends the call
    }
  };
  std::string reply = work.finish(notify, cancel_fd);
  if (reply.empty() && !streams) {
    exchange.send({202});
  } else if (!reply.empty() && responder.withdraw_stream()) {
    exchange.send({200, std::string{json_type}, std::move(reply)});
  } else {
    responder.finish_stream(reply.empty() ? "" : event_text("message", reply));
  }
}

}  // namespace

Served McpEndpoint::environment_of(const Exchange& exchange) {
  const std::vector<std::string>& segments = exchange.head().segments;
  return fleet_.at(segments.size() > 2 ? segments[2] : default_name);
}

std::shared_ptr<mcp::Session> McpEndpoint::session_of(const Exchange& exchange,
                                                      const Served& served) {
  const std::string_view id = exchange.head().header("mcp-session-id");
  if (id.empty()) {
    throw Error{Code::invalid_argument,
                "send initialize first, and then its answer's Mcp-Session-Id with each request"};
  }
  const std::scoped_lock lock{mutex_};
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second.environment.lock() != served) {
    throw Error{Code::not_found, "this session has ended; send initialize again"};
  }
  found->second.last_use = Clock::now();
  return found->second.session;
}

std::string McpEndpoint::keep(std::shared_ptr<mcp::Session> session, const Served& served) {
  std::string id = random_id(32);
  const std::scoped_lock lock{mutex_};
  std::erase_if(sessions_, [](const auto& entry) { return entry.second.environment.expired(); });
  if (sessions_.size() >= max_sessions) {
    sessions_.erase(std::ranges::min_element(
        sessions_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  sessions_.emplace(id, StoredSession{std::move(session), served, Clock::now()});
  return id;
}

void McpEndpoint::post(Exchange& exchange) {
  json::value id;
  try {
    mcp::Message message = mcp::parse_message(exchange.read_body());
    const json::object& envelope = envelope_of(message.tree);
    const json::value* given = envelope.if_contains("id");
    id = given != nullptr && mcp::is_id(*given) ? *given : json::value{};
    // A request that names its version is checked against the header later.
    const bool names_version = !id.is_null() && mcp::is_modern(mcp::object_at(envelope, "params"));
    if (names_version || !refuses_version(exchange, id)) {
      answer(exchange, std::move(message));
    }
  } catch (...) {
    const HttpError failure = current_http_error();
    const FaultCode code =
        failure.http_status() < 429 ? FaultCode::invalid_request : FaultCode::internal_error;
    if (exchange.responder().withdraw_stream()) {
      exchange.send({failure.http_status(), std::string{json_type},
                     mcp::fault_reply(id, {code, failure.what()})});
    }
  }
}

void McpEndpoint::answer(Exchange& exchange, mcp::Message message) {
  const json::object& envelope = envelope_of(message.tree);
  const std::string_view version = exchange.head().header("mcp-protocol-version");
  const bool is_modern =
      mcp::is_modern(mcp::object_at(envelope, "params")) || version == mcp::modern_version;
  const bool initializes = !is_modern && text_at(envelope, "method") == "initialize";
  const bool is_request = envelope.contains("id") && envelope.contains("method");
  if (is_modern && is_request && mcp::is_id(envelope.at("id"))) {
    if (const auto fault = check_modern_request(exchange.head(), envelope)) {
      exchange.send({400, std::string{json_type}, mcp::fault_reply(envelope.at("id"), *fault)});
      return;
    }
  }
  for (const json::value& one : message.tree.is_array()
                                    ? std::span<const json::value>{message.tree.get_array()}
                                    : std::span<const json::value>{&message.tree, 1}) {
    const json::object& call = mcp::object_at(envelope_of(one), "params");
    exchange.access().check_call(text_at(call, "name"), mcp::object_at(call, "arguments"));
  }
  const Served served = environment_of(exchange);
  std::shared_ptr<mcp::Session> session;
  if (!is_modern && !initializes && !message.fault) {
    session = session_of(exchange, served);
  }
  // A cancellation must get through however full the server is, and it touches no tool.
  std::optional<ServedEnvironment::Use> use;
  if (!session || is_request || message.tree.is_array()) {
    exchange.admit();
    use.emplace(served, [&exchange] { exchange.cancel(); });
    if (!session) {
      const auto client = initializes ? std::optional{random_id()} : std::nullopt;
      session = std::make_shared<mcp::Session>(mcp::Tools{**use, options_, client});
    }
  }
  mcp::Exchange work = session->accept(std::move(message));
  if (work.blocks()) {
    // Only a modern client cancels by going away.
    run_tools(exchange, work, is_modern ? exchange.cancel_fd() : exchange.own_cancel_fd());
    return;
  }
  Response response{202, "", work.finish({})};
  if (!response.body.empty()) {
    response.status = work.is_batch() ? 200 : status_of(work.fault(), is_modern);
    response.content_type = json_type;
  }
  if (initializes && is_request && !work.fault()) {
    response.headers = {{"Mcp-Session-Id", keep(session, served)}};
  }
  exchange.send(response);
}

void McpEndpoint::end_session(Exchange& exchange) {
  if (exchange.head().header("mcp-session-id").empty()) {
    throw HttpError{405,
                    Code::unsupported,
                    "DELETE ends a session, and so needs an Mcp-Session-Id",
                    {{"Allow", "POST"}}};
  }
  if (refuses_version(exchange, {})) {
    return;
  }
  session_of(exchange, environment_of(exchange))->close();
  {
    const std::scoped_lock lock{mutex_};
    sessions_.erase(std::string{exchange.head().header("mcp-session-id")});
  }
  exchange.send({204});
}

}  // namespace envhost::server::http
