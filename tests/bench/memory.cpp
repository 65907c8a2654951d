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

Memory measure(std::string_view rss_label) {
  std::multimap<long, long> children;
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc"}) {
    if (const long pid = std::strtol(entry.path().filename().c_str(), nullptr, 10); pid > 0) {
      children.emplace(number_in(entry.path() / "status", "PPid:"), pid);
    }
  }
  Memory memory;
  std::vector<long> parents{::getpid()};
  while (!parents.empty()) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      parents.push_back(child->second);
      const fs::path process = "/proc/" + std::to_string(child->second);
      std::error_code gone;
      if (fs::read_symlink(process / "exe", gone).filename().string().starts_with("envhost")) {
        memory.rss += static_cast<double>(number_in(process / "status", rss_label)) / 1024;
        memory.pss += static_cast<double>(number_in(process / "smaps_rollup", "Pss:")) / 1024;
        ++memory.processes;
      }
    }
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
