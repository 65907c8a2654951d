// Divides up the server's limit of open files. Environments may take 62 % of it, each at the cost
// that its backend declares, and connections 30 %. Calls get whatever those two do not hold at the
// moment, so a call waits before it starts and never fails halfway for lack of a descriptor.
#pragma once

#include <atomic>

#include "server/fleet/settings.hpp"

namespace envhost::server {

// Safe from many threads.
class DescriptorBudget {
 public:
  // Raises the limit of open files, and lowers the settings to what that limit can carry.
  explicit DescriptorBudget(Settings& settings);

  // Whether max_connections was lowered, and so is not the operator's choice.
  [[nodiscard]] bool limits_connections() const { return limits_connections_; }

  // Throws busy unless environments have room for that many more descriptors. A warm pool stops at
  // two thirds of the environments' share, to leave room for clients.
  void require_room(std::int64_t descriptors, bool is_for_pool = false) const;
  void add_for_environments(std::int64_t descriptors) { environments_ += descriptors; }

  [[nodiscard]] bool has_room_for(std::int64_t calls, std::int64_t connections) const;

 private:
  std::int64_t limit_;
  std::int64_t usable_;
  std::int64_t environments_share_;
  bool limits_connections_;
  std::atomic<std::int64_t> environments_ = 0;
};

}  // namespace envhost::server
