// Remembers, on disk, the answers to requests with an Idempotency-Key.
#pragma once

#include <deque>
#include <filesystem>
#include <set>

#include "server/http/exchange.hpp"

namespace envhost::host::http {

// Safe from many threads.
class Idempotency {
 public:
  explicit Idempotency(std::filesystem::path folder);

  // Runs `work` unless the request's key has been seen. If that throws, it counts as not run.
  Response once(Exchange& exchange, std::string_view body, const std::function<Response()>& work);

  static bool applies_to(const Exchange& exchange) {
    return exchange.head().method != "GET" && !exchange.head().header("idempotency-key").empty();
  }
  // With a key, the work goes on for the client's next try.
  static int cancel_fd(Exchange& exchange) {
    return applies_to(exchange) ? exchange.own_cancel_fd() : exchange.cancel_fd();
  }

 private:
  class Turn;

  struct Kept {
    std::string name;
    std::int64_t bytes;
    std::filesystem::file_time_type time;
  };

  void keep(Kept kept);
  void drop_old();

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> running_;
  std::deque<Kept> kept_;  // oldest first
  std::int64_t bytes_ = 0;
};

}  // namespace envhost::host::http
