#include "link/host_identity.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <envhost/stable_hash.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace envhost::link {
namespace {

std::string first_line_of(const std::string& path) {
  std::string line;
  std::getline(std::ifstream{path}, line);
  return line;
}

// this_owner() joins these fields with spaces.
struct Owner {
  std::string machine;
  std::string boot;
  std::string pid_namespace;
  pid_t pid = 0;
  std::string start_time;
};

// Tells a process from a later one with its pid. "ended" for a zombie, and empty if none is seen.
std::string start_time_of(pid_t pid) {
  const std::string stat = first_line_of("/proc/" + std::to_string(pid) + "/stat");
  std::istringstream fields{stat.substr(stat.rfind(')') + 1)};
  std::string state;
  std::string field;
  fields >> state;
  for (int number = 4; number <= 22; ++number) {
    fields >> field;
  }
  return state == "Z" ? "ended" : field;
}

Owner own() {
  std::array<char, 256> host_name{};
  ::gethostname(host_name.data(), host_name.size() - 1);
  std::error_code unreadable;
  return {stable_hash(first_line_of("/etc/machine-id") + host_name.data()),
          stable_hash(first_line_of("/proc/sys/kernel/random/boot_id")),
          stable_hash(std::filesystem::read_symlink("/proc/self/ns/pid", unreadable).native()),
          ::getpid(), start_time_of(::getpid())};
}

}  // namespace

std::string this_boot() { return own().boot; }

std::string this_owner() {
  const Owner owner = own();
  return owner.machine + ' ' + owner.boot + ' ' + owner.pid_namespace + ' ' +
         std::to_string(owner.pid) + ' ' + owner.start_time;
}

bool is_dead(const std::string& owner) {
  const Owner here = own();
  Owner there;
  std::istringstream text{owner};
  text >> there.machine >> there.boot >> there.pid_namespace >> there.pid >> there.start_time;
  if (!text || there.machine != here.machine || there.pid <= 0) {
    return false;
  }
  if (there.boot != here.boot) {
    return true;
  }
  if (there.pid_namespace != here.pid_namespace) {
    return false;
  }
  const std::string start_time = start_time_of(there.pid);
  return start_time.empty() ? ::kill(there.pid, 0) != 0 && errno == ESRCH
                            : start_time != there.start_time;
}

}  // namespace envhost::link
