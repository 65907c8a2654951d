// One client's running tool calls: bounded, and found by id when it cancels one.
#pragma once

#include <atomic>
#include <envhost/fd.hpp>
#include <map>
#include <memory>
#include <mutex>

#include "host/mcp/jsonrpc.hpp"

namespace envhost::host::mcp {

struct Cancellation {
  Flag flag;
  std::atomic<bool> withdrawn = false;  // by the client, which wants to hear no more of the call
};

// Safe from many threads. Must outlive its tickets.
class CallsInFlight {
 public:
  // The call counts for as long as this lives.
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
  void withdraw(const json::value& id) {
    const std::lock_guard lock{mutex_};
    if (const auto entry = calls_.find(to_text(id)); entry != calls_.end()) {
      entry->second.withdrawn = true;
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

}  // namespace envhost::host::mcp
