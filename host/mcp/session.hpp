// The MCP protocol, as spoken with one client. A session knows no transport and starts no thread.
//
// Tool calls block, yet a cancellation must never overtake the call that it names. So a message is
// handled in two steps. accept() never blocks: it answers what it can, applies cancellations and
// registers tool calls. The transport then finishes the returned Exchange on a thread that may
// block.
#pragma once

#include "host/mcp/exchange.hpp"
#include "host/mcp/message.hpp"

namespace envhost::host::mcp {

// Safe from many threads.
class Session {
 public:
  explicit Session(Tools tools) : tools_{std::move(tools)} {}

  // Pass messages in the order of their arrival, since a call can be cancelled only once accepted.
  Exchange accept(Message message);

  // Cancels the calls in flight and refuses later ones.
  void close() { calls_.close(); }

 private:
  struct RpcRequest {
    const json::value& id;
    json::object& params;
    Generation generation;
    std::size_t size;
    bool repaired;
    Exchange& exchange;

    void answer(const json::object& result) const;
    void fail(FaultCode code, std::string message) const;
  };

  [[nodiscard]] bool has_undo() const { return tools_.find("undo") != nullptr; }
  [[nodiscard]] std::string_view legacy_version() const;
  Client client_of(const json::object& params);
  [[nodiscard]] std::optional<Fault> check_batch(const json::array& batch) const;
  void take(json::value& tree, const Message& whole, Exchange& exchange);
  void dispatch(std::string_view method, RpcRequest request);

  void initialize(const RpcRequest& request);
  void list_tools(const RpcRequest& request);
  void call_tool(const RpcRequest& request);

  Tools tools_;
  CallsInFlight calls_;
  mutable std::mutex mutex_;
  std::string_view legacy_version_;  // empty until initialize
  std::string client_name_;          // the latest that a request gave
};

}  // namespace envhost::host::mcp
