#include "guest/process/descendants.hpp"

#include <csignal>
#include <cstring>
#include <envhost/fd.hpp>
#include <envhost/stable_hash.hpp>
#include <map>
#include <thread>

#include "lib/trees/directory.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {
namespace {

// Returns an empty string if the process has just ended.
std::string read_proc(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  try {
    return file ? read_all(file.get(), std::size_t{1} << 24U) : std::string{};
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> numbered_entries(const std::string& path) {
  std::vector<std::string> numbers;
  if (const Fd folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}) {
    for (DirectoryEntry& entry : read_directory(folder.get())) {
      if (std::isdigit(static_cast<unsigned char>(entry.name[0])) != 0) {
        numbers.push_back(std::move(entry.name));
      }
    }
  }
  return numbers;
}

void add_listed_children(pid_t parent, std::vector<pid_t>& found) {
  const std::string tasks = "/proc/" + std::to_string(parent) + "/task/";
  for (const std::string& task : numbered_entries(tasks)) {
    const std::string list = read_proc(tasks + task + "/children");
    char* end = nullptr;
    for (const char* at = list.c_str(); const long child = std::strtol(at, &end, 10); at = end) {
      found.push_back(static_cast<pid_t>(child));
    }
  }
}

// Maps each parent to its children, for kernels built without the `children` files.
std::multimap<pid_t, pid_t> scan_all_processes() {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& pid : numbered_entries("/proc")) {
    const std::string stat = read_proc("/proc/" + pid + "/stat");
    // "pid (name) state parent", where the name may hold anything.
    if (const std::size_t name_end = stat.rfind(')'); name_end != std::string::npos) {
      children.emplace(std::strtol(stat.c_str() + name_end + 3, nullptr, 10), std::stoi(pid));
    }
  }
  return children;
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t root, const std::set<pid_t>& spared) {
  static const bool kernel_lists = ::access("/proc/thread-self/children", R_OK) == 0;
  const auto scanned = kernel_lists ? std::multimap<pid_t, pid_t>{} : scan_all_processes();
  std::vector<pid_t> found{root};
  for (std::size_t next = 0; next < found.size(); ++next) {
    std::vector<pid_t> children;
    if (kernel_lists) {
      add_listed_children(found[next], children);
    }
    for (auto [child, end] = scanned.equal_range(found[next]); child != end; ++child) {
      children.push_back(child->second);
    }
    std::erase_if(children, [&](pid_t child) { return spared.contains(child); });
    found.insert(found.end(), children.begin(), children.end());
  }
  found.erase(found.begin());
  return found;
}

void signal_descendants(pid_t root, int signal, const std::set<pid_t>& spared) {
  for (const pid_t pid : descendants_of(root, spared)) {
    ::kill(pid, signal);
  }
}

// A thread that has run is either still at work, or has been switched out once more.
std::string activity_mark(pid_t root) {
  std::string counts;
  for (const pid_t pid : descendants_of(root)) {
    const std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
    for (const std::string& task : numbered_entries(tasks)) {
      const std::string status = read_proc(tasks + task + "/status");
      const std::size_t state = status.find("\nState:\t");
      const std::size_t switches = status.find("\nvoluntary_ctxt_switches:");
      if (switches == std::string::npos || status[state + 8] == 'R' || status[state + 8] == 'D') {
        return random_id();
      }
      counts += task + status.substr(switches);
    }
  }
  return stable_hash(counts);
}

bool kill_descendants(const std::function<bool()>& reap) {
  const Deadline deadline = after_ms(5000);
  for (std::chrono::microseconds pause{100}; !reap(); pause += pause / 4) {
    if (Clock::now() > deadline) {
      return false;
    }
    signal_descendants(::getpid(), SIGKILL);
    std::this_thread::sleep_for(pause);
  }
  return true;
}

int signal_named(const std::string& name) {
  const char* bare = name.c_str() + (::strncasecmp(name.c_str(), "SIG", 3) == 0 ? 3 : 0);
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    const char* known = ::sigabbrev_np(signal);
    if (name == std::to_string(signal) || (known != nullptr && ::strcasecmp(bare, known) == 0)) {
      return signal;
    }
  }
  throw Error{Code::invalid_argument,
              in_quotes(name) + " is not a signal; use a name like SIGTERM, SIGINT or SIGKILL"};
}

}  // namespace envhost::guest
