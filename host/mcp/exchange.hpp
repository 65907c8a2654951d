// The work that one message asks for, and its answer.
#pragma once

#include "host/mcp/calls_in_flight.hpp"
#include "host/mcp/generations.hpp"
#include "host/mcp/progress.hpp"
#include "host/mcp/tools.hpp"

namespace envhost::host::mcp {

struct ToolCall {
  json::value id;
  Generation generation;
  const Description* tool;
  json::object arguments;
  json::value progress_token;  // null without one
  CallsInFlight::Ticket ticket;
};

// Holds one request, or those of a batch. Must not outlive its session.
class Exchange {
 public:
  Exchange(const Tools& tools, bool is_batch) : tools_{&tools}, is_batch_{is_batch} {}

  void add_reply(std::string reply);
  void add_fault(const json::value& id, const Fault& fault);
  void add_call(ToolCall call) { calls_.push_back(std::move(call)); }

  [[nodiscard]] bool is_batch() const { return is_batch_; }
  // Whether finish() will run tools, and so needs a thread of its own.
  [[nodiscard]] bool blocks() const { return !calls_.empty(); }
  // The last fault, for a transport that has statuses of its own.
  [[nodiscard]] std::optional<FaultCode> fault() const { return fault_; }

  // Fails the tool calls without running them.
  void refuse(const Error& error);

  // Runs the tool calls in order, and gives the reply. Empty if nothing is to be sent.
  std::string finish(const Notify& notify, int cancel_fd = -1);

 private:
  void run(ToolCall call, const Notify& notify, int cancel_fd);

  const Tools* tools_;
  bool is_batch_;
  std::string replies_;  // with commas between them
  std::vector<ToolCall> calls_;
  std::optional<FaultCode> fault_;
};

}  // namespace envhost::host::mcp
