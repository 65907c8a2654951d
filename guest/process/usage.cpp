#include "guest/process/usage.hpp"

#include <sys/statvfs.h>

#include <fstream>

#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

// The number after the word `key`, or the first word if there is no key. A limit that is not set is
// "max", -1 or a huge number, and gives nothing.
std::optional<std::int64_t> group_figure(const std::string& file, std::string_view key = {}) {
  std::ifstream words{"/sys/fs/cgroup/" + file};
  for (std::string word; !key.empty() && words >> word && word != key;) {
  }
  std::int64_t number = -1;
  return words >> number && number >= 0 && number <= max_json_integer ? std::optional{number}
                                                                      : std::nullopt;
}

bool has_unified_groups() {
  static const bool has = ::access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;
  return has;
}

}  // namespace

std::int64_t out_of_memory_kills() {
  return group_figure(has_unified_groups() ? "memory.events" : "memory/memory.oom_control",
                      "oom_kill")
      .value_or(0);
}

EnvironmentUsage::Result answer(const EnvironmentUsage& /*request*/, Scope& scope) {
  const bool is_unified = has_unified_groups();
  const auto figure = [&](const char* unified, const char* split) {
    return group_figure(is_unified ? unified : split);
  };
  const std::optional<std::int64_t> memory =
      figure("memory.current", "memory/memory.usage_in_bytes");
  if (!memory) {
    throw Error{Code::unsupported, "this container cannot see its control group in /sys/fs/cgroup"};
  }
  const std::optional<std::int64_t> quota = figure("cpu.max", "cpu/cpu.cfs_quota_us");
  const std::optional<std::int64_t> period =
      is_unified ? group_figure("cpu.max", std::to_string(quota.value_or(0)))
                 : group_figure("cpu/cpu.cfs_period_us");
  struct statvfs disk{};
  ::statvfs(scope.workspace().path().c_str(), &disk);
  return {
      .cpu_ms = is_unified ? group_figure("cpu.stat", "usage_usec").value_or(0) / 1000
                           : group_figure("cpuacct/cpuacct.usage").value_or(0) / 1'000'000,
      .memory_bytes = *memory,
      .cache_bytes = (is_unified ? group_figure("memory.stat", "file")
                                 : group_figure("memory/memory.stat", "total_cache"))
                         .value_or(0),
      .peak_memory_bytes = figure("memory.peak", "memory/memory.max_usage_in_bytes"),
      .memory_limit_bytes = figure("memory.max", "memory/memory.limit_in_bytes"),
      .cpus = quota && period
                  ? std::optional{static_cast<double>(*quota) / static_cast<double>(*period)}
                  : std::nullopt,
      .out_of_memory_kills = out_of_memory_kills(),
      .processes = figure("pids.current", "pids/pids.current").value_or(0),
      .disk_used_bytes = static_cast<std::int64_t>((disk.f_blocks - disk.f_bfree) * disk.f_frsize),
      .disk_bytes = static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize)};
}

}  // namespace envhost::guest
