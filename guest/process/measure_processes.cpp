// Adds up what this guest's descendants use, from /proc. Unlike a control group's figures, that
// works outside a container too.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "guest/operations.hpp"
#include "guest/process/descendants.hpp"

namespace envhost::guest {
namespace {

std::vector<std::string> columns_of(const std::string& line) {
  std::istringstream words{line};
  return {std::istream_iterator<std::string>{words}, {}};
}

// Maps each listening socket, as a link in /proc/PID/fd names it, to its port.
std::map<std::string, std::int64_t> listening_sockets() {
  constexpr std::string_view listening = "0A";
  std::map<std::string, std::int64_t> ports;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream rows{table};
    for (std::string row; std::getline(rows, row);) {
      if (const auto columns = columns_of(row); columns.size() > 9 && columns[3] == listening) {
        ports["socket:[" + columns[9] + ']'] =
            std::stoll(columns[1].substr(columns[1].find(':') + 1), nullptr, 16);
      }
    }
  }
  return ports;
}

}  // namespace

MeasureProcesses::Result answer(const MeasureProcesses& /*request*/, Scope& /*scope*/) {
  namespace fs = std::filesystem;
  const auto sockets = listening_sockets();
  std::set<std::int64_t> ports;
  MeasureProcesses::Result result;
  std::error_code gone;
  for (const pid_t pid : descendants_of(::getpid())) {
    const fs::path process = "/proc/" + std::to_string(pid);
    std::string stat;
    std::getline(std::ifstream{process / "stat"}, stat, '\0');
    // These are the fields of proc_pid_stat(5) from the third on, since the name may hold anything.
    const auto columns = columns_of(stat.substr(stat.rfind(')') + 1));
    const auto field = [&](std::size_t number) { return std::stoll(columns[number - 3]); };
    // The guest's own children are keepers.
    if (columns.size() < 22 || field(4) == ::getpid()) {
      continue;
    }
    ++result.processes;
    result.cpu_ms +=
        (field(14) + field(15) + field(16) + field(17)) * 1000 / ::sysconf(_SC_CLK_TCK);
    result.memory_bytes += field(24) * ::sysconf(_SC_PAGESIZE);
    for (fs::directory_iterator link{process / "fd", gone}; link != fs::directory_iterator{};
         link.increment(gone)) {
      if (const auto found = sockets.find(fs::read_symlink(*link, gone)); found != sockets.end()) {
        ports.insert(found->second);
      }
    }
  }
  result.ports.assign(ports.begin(), ports.end());
  return result;
}

}  // namespace envhost::guest
