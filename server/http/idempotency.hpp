// Runs a request with an Idempotency-Key at most once, even across a crash. Each key has a file,
// which gets the request's fingerprint before the work and the response after it. A retry gets that
// response, or an error if the file shows that the work began but has no response.
#pragma once

#include <deque>
#include <filesystem>
#include <set>

#include "server/http/exchange.hpp"

namespace envhost::server::http {

// Safe from many threads.
class Idempotency {
 public:
  explicit Idempotency(std::filesystem::path folder);

  // Runs `work` unless the request's key has been seen. Work that throws counts as not run.
  Response once(Exchange& exchange, std::string_view body, const std::function<Response()>& work);

  static bool applies_to(const Exchange& exchange) {
    return exchange.head().method != "GET" && !exchange.head().header("idempotency-key").empty();
  }
  // A request with a key keeps running when its client goes, so that a retry gets the result.
  static int cancel_fd(Exchange& exchange) {
    return applies_to(exchange) ? exchange.own_cancel_fd() : exchange.cancel_fd();
  }

 private:
  class KeyLock;

  struct StoredKey {
    std::string name;
    std::int64_t bytes;
    std::filesystem::file_time_type time;
  };

  void keep(StoredKey kept);
  void drop_old();

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::condition_variable key_released_;
  std::set<std::string> running_;
  std::deque<StoredKey> kept_;  // oldest first
  std::int64_t bytes_ = 0;
};

}  // namespace envhost::server::http
