// The protocol as spoken with one client. It knows no transport and starts no thread.
#pragma once

#include "host/mcp/exchange.hpp"
#include "host/mcp/message.hpp"

namespace envhost::host::mcp {

// Safe from many threads.
class Session {
 public:
  explicit Session(Tools tools) : tools_{tools} {}

  // Never blocks. A cancellation takes effect here, and a call can be cancelled from here on, so
  // give it messages in the order of their arrival.
  Exchange accept(Message message);

  // Cancels the calls in flight and refuses later ones.
  void close() { calls_.close(); }

 private:
  struct Incoming {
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
  [[nodiscard]] std::optional<Fault> check_batch(const json::array& batch) const;
  void take(json::value& tree, const Message& whole, Exchange& exchange);
  void dispatch(std::string_view method, Incoming request);

  void initialize(const Incoming& request);
  void list_tools(const Incoming& request) const;
  void call_tool(const Incoming& request);

  Tools tools_;
  CallsInFlight calls_;
  mutable std::mutex mutex_;
  std::string_view legacy_version_;  // empty until initialize
};

}  // namespace envhost::host::mcp
