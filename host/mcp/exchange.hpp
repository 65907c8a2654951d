// The tool calls that one message asks for, from their admission to the reply.
#pragma once

#include <atomic>
#include <envhost/fd.hpp>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "host/mcp/generations.hpp"
#include "host/mcp/jsonrpc.hpp"
#include "host/mcp/progress.hpp"
#include "host/mcp/tools.hpp"

namespace envhost::host::mcp {

struct Cancellation {
  Flag flag;
  std::atomic<bool> by_client = false;  // the client cancelled, and wants no reply or progress
};

// One client's running tool calls. It bounds their number and size, and finds a call by id when the
// client cancels it. Thread-safe. It must outlive its tickets.
class CallsInFlight {
 public:
  // A call is in flight for as long as its ticket lives.
  using Ticket = std::shared_ptr<Cancellation>;

  // Null if a running call has that id. Throws Error if there is no room.
  Ticket admit(const json::value& id, std::size_t bytes) {
    std::string key = to_text(id);
    std::unique_lock lock{mutex_};
    if (closed_) {
      throw Error{Code::cancelled, "envhost is shutting down"};
    }
    if (calls_.size() >= max_calls_in_flight || bytes_ + bytes > max_bytes_in_flight) {
      throw Error{Code::busy, std::to_string(calls_.size()) +
                                  " calls are running and there is no room for this one; wait "
                                  "for one to end, or cancel one"};
    }
    const auto [entry, is_new] = calls_.try_emplace(std::move(key));
    if (!is_new) {
      return nullptr;
    }
    bytes_ += bytes;
    lock.unlock();
    return {&entry->second, [this, place = entry, bytes](Cancellation* /*call*/) {
              const std::lock_guard release_lock{mutex_};
              bytes_ -= bytes;
              calls_.erase(place);
            }};
  }

  // An unknown id is fine: the call may just have ended.
  void cancel(const json::value& id) {
    const std::lock_guard lock{mutex_};
    if (const auto entry = calls_.find(to_text(id)); entry != calls_.end()) {
      entry->second.by_client = true;
      entry->second.flag.raise();
    }
  }

  // Cancels all calls and admits no more.
  void close() {
    const std::lock_guard lock{mutex_};
    closed_ = true;
    for (const auto& [id, call] : calls_) {
      call.flag.raise();
    }
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Cancellation> calls_;
  std::size_t bytes_ = 0;
  bool closed_ = false;
};

struct ToolCall {
  json::value id;
  Generation generation;
  const Description* tool;
  json::object arguments;
  json::value progress_token;  // null without one
  CallsInFlight::Ticket ticket;
  Client client;
};

// Holds one request, or all the requests of a batch. It must not outlive its session.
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

  // Runs the tool calls in order. Returns the reply, or "" if nothing is to be sent.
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
