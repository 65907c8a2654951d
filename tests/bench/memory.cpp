#include "memory.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

namespace envhost::bench {
namespace {

namespace fs = std::filesystem;

// The number after a label in a file of /proc; 0 once the process has gone.
long number_in(const fs::path& file, std::string_view label) {
  std::ifstream lines{file};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(label)) {
      return std::stol(line.substr(label.size()));
    }
  }
  return 0;
}

std::vector<long> descendants() {
  std::multimap<long, long> children;
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc"}) {
    if (const long pid = std::strtol(entry.path().filename().c_str(), nullptr, 10); pid > 0) {
      children.emplace(number_in(entry.path() / "status", "PPid:"), pid);
    }
  }
  std::vector<long> found{::getpid()};
  for (std::size_t index = 0; index < found.size(); ++index) {
    const auto [first, last] = children.equal_range(found[index]);
    for (auto child = first; child != last; ++child) {
      found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

fs::path folder_of(long pid) { return "/proc/" + std::to_string(pid); }

void add_memory(Memory& memory, long pid, std::string_view rss_label) {
  memory.rss += static_cast<double>(number_in(folder_of(pid) / "status", rss_label)) / 1024;
  memory.pss += static_cast<double>(number_in(folder_of(pid) / "smaps_rollup", "Pss:")) / 1024;
  ++memory.processes;
}

Memory measure(std::string_view rss_label) {
  Memory memory;
  for (const long pid : descendants()) {
    std::error_code gone;
    if (fs::read_symlink(folder_of(pid) / "exe", gone).filename().string().starts_with("envhost")) {
      add_memory(memory, pid, rss_label);
    }
  }
  return memory;
}

Memory footprint(const std::vector<long>& pids) {
  Memory memory;
  for (const long pid : pids) {
    add_memory(memory, pid, "VmRSS:");
    memory.threads += static_cast<int>(number_in(folder_of(pid) / "status", "Threads:"));
    std::error_code gone;
    memory.descriptors +=
        static_cast<int>(std::distance(fs::directory_iterator{folder_of(pid) / "fd", gone}, {}));
  }
  return memory;
}

Memory checked(const Memory& memory) {
  if (memory.rss == 0 || memory.pss == 0) {
    throw std::runtime_error{"/proc shows no memory for envhost's processes"};
  }
  return memory;
}

}  // namespace

Memory memory_now() { return checked(measure("VmRSS:")); }

Memory footprint_of(long pid) { return checked(footprint({pid})); }

Memory footprint_of_descendants() { return checked(footprint(descendants())); }

Memory peak_memory_during(const std::function<void()>& work) {
  Memory peak;
  const auto sample = [&] {
    const Memory now = measure("VmHWM:");
    peak = {std::max(peak.rss, now.rss), std::max(peak.pss, now.pss),
            std::max(peak.processes, now.processes)};
  };
  {
    const std::jthread sampler{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        sample();
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
      }
    }};
    work();
  }
  sample();
  return checked(peak);
}

}  // namespace envhost::bench
