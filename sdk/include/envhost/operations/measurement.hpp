// What an environment's processes use, on any backend that has a guest.
#pragma once

#include <envhost/operation.hpp>

namespace envhost {

struct MeasureProcesses : Nothing {
  static constexpr About about{
      .name = "measure_processes",
      .summary = "Tell what the processes that commands started use, and where they listen.",
      .effect = Effect::none,
      .audience = Audience::operators};

  struct Result {
    std::int64_t processes = 0;
    std::int64_t cpu_ms = 0;
    std::int64_t memory_bytes = 0;
    std::vector<std::int64_t> ports;

    void fields(auto& field) {
      field.required("processes", processes, "Without envhost's own.");
      field.required("cpuMs", cpu_ms, "Of those that still run, and the children they waited for.");
      field.required("memoryBytes", memory_bytes, "The sum of their resident sets.");
      field.required("ports", ports, "The TCP ports that they listen on.");
    }
  };
};

}  // namespace envhost
