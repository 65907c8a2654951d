// Shares out the calls, descriptors and memory that a server has.
#pragma once

#include <condition_variable>
#include <mutex>

#include "service/settings.hpp"

namespace envhost::host::http {

// Its socket and its cancellation.
inline constexpr std::int64_t descriptors_per_connection = 3;

// Safe from many threads.
class Admission {
 public:
  // Raises the limit of open files, and lowers the settings to what that limit can carry.
  explicit Admission(service::Settings& settings);

  // Whether max_connections is the descriptors' doing, and not the operator's choice.
  [[nodiscard]] bool is_short_of_descriptors() const { return is_short_; }

  // A call that finds too few descriptors free waits for its turn. `held_elsewhere` counts the
  // environments and connections. Throws busy, and cancelled once `has_given_up` says so.
  void admit_call(const std::function<std::int64_t()>& held_elsewhere,
                  const std::function<bool()>& has_given_up);
  void release_call();
  [[nodiscard]] std::int64_t calls() const;

  // For bodies that are kept in memory. Throws busy.
  void hold_bytes(std::int64_t bytes);
  void release_bytes(std::int64_t bytes);

 private:
  std::int64_t max_calls_;
  std::int64_t descriptors_ = 0;
  bool is_short_ = false;

  mutable std::mutex mutex_;
  std::condition_variable call_ended_;
  std::int64_t running_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace envhost::host::http
