#include "control_group.hpp"

#include <sys/stat.h>

#include <csignal>
#include <envhost/fd.hpp>
#include <filesystem>
#include <fstream>
#include <map>

#include "text/random_id.hpp"

namespace envhost::local {
namespace {

constexpr std::string_view group_prefix = "envhost-";

bool write_control(const std::string& file, const std::string& value) {
  const Fd fd{::open(file.c_str(), O_WRONLY | O_CLOEXEC)};
  return fd && ::write(fd.get(), value.data(), value.size()) == std::ssize(value);
}

// In version 2, a group that hands controllers down may hold no process itself. So this process
// moves into a child, but only if it is alone, which is the sign that the group is its to manage.
bool hand_down_controllers(const std::string& own) {
  const Fd members{::open((own + "/cgroup.procs").c_str(), O_RDONLY | O_CLOEXEC)};
  if (!members || read_all(members.get(), 100) != std::to_string(::getpid()) + '\n' ||
      (::mkdir((own + "/host").c_str(), 0755) != 0 && errno != EEXIST) ||
      !write_control(own + "/host/cgroup.procs", "0")) {
    return false;
  }
  const bool has_memory = write_control(own + "/cgroup.subtree_control", "+memory");
  return write_control(own + "/cgroup.subtree_control", "+pids") || has_memory;
}

// A host that was killed leaves its empty groups behind. The kernel refuses to remove any other.
void remove_abandoned_groups(const std::string& parent) {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator{parent, unreadable}) {
    const std::string name = entry.path().filename();
    const long owner =
        name.starts_with(group_prefix) ? std::strtol(&name[group_prefix.size()], nullptr, 10) : 0;
    if (owner > 0 && ::kill(static_cast<pid_t>(owner), 0) != 0 && errno == ESRCH) {
      ::rmdir(entry.path().c_str());
    }
  }
}

// Maps each controller to the folder of the group that this process started in.
std::map<std::string, std::string> find_parents() {
  std::map<std::string, std::string> parents;
  std::ifstream list{"/proc/self/cgroup"};
  for (std::string id, controller, path; std::getline(list, id, ':') &&
                                         std::getline(list, controller, ':') &&
                                         std::getline(list, path);) {
    const std::string folder = "/sys/fs/cgroup" + (controller.empty() ? "" : '/' + controller) +=
        path;
    if (controller == "memory" || controller == "pids") {
      parents[controller] = folder;
    } else if (controller.empty() && hand_down_controllers(folder)) {
      parents.insert({{"memory", folder}, {"pids", folder}});
    }
  }
  for (const auto& [controller, folder] : parents) {
    remove_abandoned_groups(folder);
  }
  return parents;
}

}  // namespace

ControlGroup::ControlGroup(std::optional<std::int64_t> memory_bytes,
                           std::optional<std::int64_t> pids)
    : name_{std::string{group_prefix} + std::to_string(::getpid()) + '-' + random_id()} {
  if (const std::string folder = memory_bytes ? make("memory") : "";
      memory_bytes && !folder.empty()) {
    const std::string bytes = std::to_string(*memory_bytes);
    limits_memory_ = write_control(folder + "/memory.max", bytes) ||
                     write_control(folder + "/memory.limit_in_bytes", bytes);
    write_control(folder + "/memory.swap.max", "0");
    write_control(folder + "/memory.memsw.limit_in_bytes", bytes);
  }
  if (const std::string folder = pids ? make("pids") : ""; pids && !folder.empty()) {
    limits_pids_ = write_control(folder + "/pids.max", std::to_string(*pids));
  }
}

ControlGroup::~ControlGroup() {
  for (const std::string& folder : folders_) {
    ::rmdir(folder.c_str());
  }
}

// Returns the group's folder for that controller, or nothing if there can be none.
std::string ControlGroup::make(const std::string& controller) {
  static const std::map<std::string, std::string> parents = find_parents();
  const auto parent = parents.find(controller);
  std::string folder = parent != parents.end() ? parent->second + '/' + name_ : "";
  if (::mkdir(folder.c_str(), 0755) == 0) {
    folders_.push_back(folder);
  }
  return std::ranges::count(folders_, folder) > 0 ? folder : "";
}

}  // namespace envhost::local
