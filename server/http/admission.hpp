// Shares out the calls and the memory that a server has among its requests.
#pragma once

#include <condition_variable>
#include <mutex>

#include "server/fleet/descriptor_budget.hpp"

namespace envhost::host::http {

// Safe from many threads.
class Admission {
 public:
  Admission(const service::Settings& settings, const service::DescriptorBudget& budget)
      : max_calls_{settings.max_calls}, budget_{budget} {}

  // Whether max_connections is the descriptors' doing, and not the operator's choice.
  [[nodiscard]] bool is_short_of_descriptors() const { return budget_.limits_connections(); }

  // A call that finds too few descriptors free waits for its turn. Throws busy, and cancelled once
  // `has_given_up` says so.
  void admit_call(const std::atomic<std::int64_t>& connections,
                  const std::function<bool()>& has_given_up);
  void release_call();
  [[nodiscard]] std::int64_t calls() const;

  // For bodies that are kept in memory. Throws busy.
  void hold_bytes(std::int64_t bytes);
  void release_bytes(std::int64_t bytes);

 private:
  std::int64_t max_calls_;
  const service::DescriptorBudget& budget_;

  mutable std::mutex mutex_;
  std::condition_variable call_ended_;
  std::int64_t running_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace envhost::host::http
