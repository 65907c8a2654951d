// Counts what a server does, and writes that in Prometheus's text format.
#pragma once

#include <map>
#include <mutex>

#include "host/core/environment.hpp"

namespace envhost::server {

// Safe from many threads.
class Metrics {
 public:
  struct Gauge {
    std::string_view name;
    std::string_view help;
    std::int64_t value;
  };

  struct Pool {
    std::string_view pipeline;
    std::int64_t target = 0;
    std::int64_t ready = 0;
    std::int64_t starting = 0;
    std::int64_t hits = 0;
    std::int64_t misses = 0;
    std::int64_t lost = 0;
    std::int64_t failures = 0;
  };

  void count_request(int status);
  void count_call(const host::CallOutcome& outcome);

  // Adds this process's own gauges to the given ones.
  [[nodiscard]] std::string text(std::vector<Gauge> gauges, const std::vector<Pool>& pools) const;

 private:
  static constexpr std::array bucket_seconds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.1,
                                             0.25,  1.0,    5.0,   30.0, 300.0};

  struct Calls {
    std::map<std::string_view, std::int64_t> by_outcome;
    std::array<std::int64_t, bucket_seconds.size()> buckets{};
    std::int64_t count = 0;
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<int, std::int64_t> requests_;
  std::map<std::string, Calls, std::less<>> calls_;
};

}  // namespace envhost::server
