// The background processes, running and lately ended.
#pragma once

#include <mutex>

#include "guest/process/background_process.hpp"

namespace envhost::guest {

class ProcessTable {
 public:
  using Processes = std::vector<std::shared_ptr<BackgroundProcess>>;

  ProcessSummary start(const StartProcess& request, const Scope& scope);
  // Throws not_found.
  [[nodiscard]] std::shared_ptr<BackgroundProcess> find(const std::string& id) const;
  // Oldest first.
  [[nodiscard]] Processes all() const;

 private:
  void forget_unused();

  mutable std::mutex mutex_;
  Processes processes_;
};

}  // namespace envhost::guest
