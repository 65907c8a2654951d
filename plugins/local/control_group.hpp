// Holds an environment's memory and processes to their limits in sum, where this process has been
// delegated a control group. New groups are made only beneath its own, so its own limits still
// hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace envhost::local {

class ControlGroup {
 public:
  // Sets what it can of the limits that are given.
  ControlGroup(std::optional<std::int64_t> memory_bytes, std::optional<std::int64_t> pids);
  ControlGroup(const ControlGroup&) = delete;
  ControlGroup& operator=(const ControlGroup&) = delete;
  ~ControlGroup();

  // A process joins by writing to cgroup.procs in each. Version 1 has one for each controller.
  [[nodiscard]] const std::vector<std::string>& folders() const { return folders_; }
  [[nodiscard]] bool limits_memory() const { return limits_memory_; }
  [[nodiscard]] bool limits_pids() const { return limits_pids_; }

 private:
  std::string make(const std::string& controller);

  std::string name_;
  std::vector<std::string> folders_;
  bool limits_memory_ = false;
  bool limits_pids_ = false;
};

}  // namespace envhost::local
