#include "host/mcp/session.hpp"

namespace envhost::host::mcp {
namespace {

const json::value no_id;

std::optional<Fault> check_envelope(const json::object& message) {
  const json::value* id = message.if_contains("id");
  if (id != nullptr && !is_id(*id)) {
    return Fault{FaultCode::invalid_request, "\"id\" must be an integer, or a string of at most " +
                                                 std::to_string(max_id_bytes) + " bytes"};
  }
  if (text_at(message, "jsonrpc") != "2.0" || text_at(message, "method").empty()) {
    return Fault{FaultCode::invalid_request,
                 R"(a message needs "jsonrpc": "2.0" and a string as its "method")"};
  }
  return std::nullopt;
}

bool is_response(const json::object& message) {
  return !message.contains("method") && (message.contains("result") || message.contains("error"));
}

// Null if the value is neither an object nor null, which counts as an empty one.
json::object* as_optional_object(json::value& value) {
  return value.is_null() ? &value.emplace_object() : value.if_object();
}

}  // namespace

void Session::RpcRequest::answer(const json::object& result) const {
  exchange.add_reply(reply_in(generation, id, members_of(result)));
}

void Session::RpcRequest::fail(FaultCode code, std::string message) const {
  exchange.add_fault(id, {code, std::move(message)});
}

Exchange Session::accept(Message message) {
  json::array* batch = message.tree.if_array();
  const std::optional<Fault> fault = batch != nullptr ? check_batch(*batch) : message.fault;
  Exchange exchange{tools_, batch != nullptr && !fault};
  if (fault) {
    exchange.add_fault(batch != nullptr ? no_id : message.tree, *fault);
  } else if (batch != nullptr) {
    message.size /= batch->size();
    for (json::value& part : *batch) {
      take(part, message, exchange);
    }
  } else {
    take(message.tree, message, exchange);
  }
  return exchange;
}

std::string_view Session::legacy_version() const {
  const std::lock_guard lock{mutex_};
  return legacy_version_;
}

// A legacy client names itself once. A modern one should in each request, but need not.
Client Session::client_of(const json::object& params) {
  const std::lock_guard lock{mutex_};
  if (const std::string_view name = client_name_in(params); !name.empty()) {
    client_name_ = name.substr(0, max_id_bytes);
  }
  return client_named(client_name_, tools_.options());
}

std::optional<Fault> Session::check_batch(const json::array& batch) const {
  if (legacy_version() != version_with_batches) {
    return Fault{FaultCode::invalid_request, "only protocol version " +
                                                 std::string{version_with_batches} +
                                                 " has batches; send each request by itself"};
  }
  if (batch.empty() || batch.size() > max_batch_size) {
    return Fault{FaultCode::invalid_request,
                 "a batch must hold 1 to " + std::to_string(max_batch_size) + " messages"};
  }
  return std::nullopt;
}

void Session::take(json::value& tree, const Message& whole, Exchange& exchange) {
  json::object* message = tree.if_object();
  if (message == nullptr) {
    exchange.add_fault(no_id, {FaultCode::invalid_request, "a message must be a JSON object"});
    return;
  }
  if (is_response(*message)) {
    return;  // envhost sends no requests, and answering an error could start an endless loop
  }
  // Look up "params" first, since adding that key would invalidate pointers to the other members.
  json::object* params = as_optional_object((*message)["params"]);
  const json::value* id = message->if_contains("id");
  const std::string_view method = text_at(*message, "method");
  if (const std::optional<Fault> fault = check_envelope(*message)) {
    exchange.add_fault(id != nullptr && is_id(*id) ? *id : no_id, *fault);
  } else if (id == nullptr) {
    if (method == "notifications/cancelled" && params != nullptr) {
      calls_.cancel((*params)["requestId"]);
    }
  } else if (params == nullptr) {
    exchange.add_fault(*id, {FaultCode::invalid_params, "\"params\" must be an object"});
  } else if (exchange.is_batch() && (method == "initialize" || is_modern(*params))) {
    exchange.add_fault(*id, {FaultCode::invalid_request,
                             "a batch cannot hold initialize, or a request that names a version in "
                             "_meta; send that by itself"});
  } else {
    dispatch(method, {*id, *params, Generation::legacy, whole.size, whole.repaired, exchange});
  }
}

void Session::dispatch(std::string_view method, RpcRequest request) {
  struct Method {
    std::string_view name;
    std::optional<Generation> only_in;
    void (*answer)(Session&, const RpcRequest&);
  };
  static constexpr std::array methods{
      Method{"tools/call", {}, [](Session& self, const RpcRequest& in) { self.call_tool(in); }},
      Method{"tools/list", {}, [](Session& self, const RpcRequest& in) { self.list_tools(in); }},
      Method{"initialize", Generation::legacy,
             [](Session& self, const RpcRequest& in) { self.initialize(in); }},
      Method{"ping", Generation::legacy, [](Session&, const RpcRequest& in) { in.answer({}); }},
      Method{"server/discover", Generation::modern, [](Session& self, const RpcRequest& in) {
               self.client_of(in.params);
               in.answer(discover_result(self.has_undo()));
             }}};

  const auto* found = std::ranges::find(methods, method, &Method::name);
  const std::optional<Generation> only_in = found != methods.end() ? found->only_in : std::nullopt;
  const Generation usual = legacy_version().empty() ? Generation::modern : Generation::legacy;
  request.generation = is_modern(request.params) ? Generation::modern : only_in.value_or(usual);
  const std::optional<Fault> fault =
      request.generation == Generation::modern ? check_modern(request.params) : std::nullopt;
  if (fault) {
    request.exchange.add_fault(request.id, *fault);
  } else if (found == methods.end() || (only_in && only_in != request.generation)) {
    request.fail(FaultCode::method_not_found, "there is no method " + in_quotes(method));
  } else {
    found->answer(*this, request);
  }
}

void Session::initialize(const RpcRequest& request) {
  const std::string_view requested = text_at(request.params, "protocolVersion");
  if (requested.empty()) {
    request.fail(FaultCode::invalid_params, "initialize needs a \"protocolVersion\"");
    return;
  }
  client_of(request.params);
  const std::lock_guard lock{mutex_};
  legacy_version_ = choose_legacy_version(requested);
  request.answer(initialize_result(legacy_version_, has_undo()));
}

void Session::list_tools(const RpcRequest& request) {
  // Some clients ask for the first page with an empty cursor.
  if (const json::value& cursor = request.params["cursor"];
      !cursor.is_null() && !(cursor.is_string() && cursor.get_string().empty())) {
    request.fail(FaultCode::invalid_params, "all tools come in one page; leave \"cursor\" out");
    return;
  }
  request.answer(list_result(request.generation, tools_.list(client_of(request.params))));
}

void Session::call_tool(const RpcRequest& request) {
  json::object* arguments = as_optional_object(request.params["arguments"]);
  const std::string_view name = text_at(request.params, "name");
  const Description* tool = tools_.find(name);
  if (tool == nullptr || arguments == nullptr) {
    request.fail(FaultCode::invalid_params,
                 tool == nullptr ? "there is no tool " + in_quotes(name) + "; tools/list names them"
                                 : "\"arguments\" must be an object");
    return;
  }
  try {
    if (request.repaired) {
      throw Error{Code::invalid_argument,
                  "the request holds invalid UTF-8 or a lone surrogate (\\ud800 to \\udfff), so "
                  "nothing was done; send valid text, or exact bytes with encoding \"base64\""};
    }
    CallsInFlight::Ticket ticket = calls_.admit(request.id, request.size);
    if (!ticket) {
      request.fail(FaultCode::invalid_request, "a running call has this id; use a new one");
      return;
    }
    const json::value* token = object_at(request.params, "_meta").if_contains("progressToken");
    request.exchange.add_call({request.id, request.generation, tool, std::move(*arguments),
                               token != nullptr && is_id(*token) ? *token : no_id,
                               std::move(ticket), client_of(request.params)});
  } catch (const Error& error) {
    request.exchange.add_reply(
        reply_in(request.generation, request.id, Tools::error_result(error)));
  }
}

}  // namespace envhost::host::mcp
