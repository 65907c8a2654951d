#include "host/agents/successor.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <envhost/fd.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

namespace envhost::host::agents {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  for (const std::filesystem::path& process : std::filesystem::directory_iterator{"/proc"}) {
    std::string line;
    if (std::isdigit(process.filename().native().front()) != 0) {
      std::getline(std::ifstream{process / "stat"}, line, '\0');
    }
    // The state and the parent follow the program's name, which may hold any character.
    std::istringstream fields{line.substr(line.rfind(')') + 1)};
    std::string state;
    if (pid_t parent = 0; fields >> state >> parent) {
      children.emplace(parent, std::stoi(process.filename()));
    }
  }
  return children;
}

// This process comes first. The sandbox's first process is among the rest, and Linux reports the
// end of that one only when all in the sandbox have ended.
std::vector<Fd> own_processes() {
  const std::multimap<pid_t, pid_t> children = children_by_parent();
  std::vector<pid_t> pids{::getpid()};
  std::vector<Fd> processes;
  for (std::size_t next = 0; next < pids.size(); ++next) {
    if (Fd process{static_cast<int>(::syscall(SYS_pidfd_open, pids[next], 0))}) {
      processes.push_back(std::move(process));
    } else if (errno != ESRCH) {
      throw system_failure("cannot watch the sandbox's processes");
    }
    for (auto [child, end] = children.equal_range(pids[next]); child != end; ++child) {
      pids.push_back(child->second);
    }
  }
  return processes;
}

// An open end of the guest's stream would keep the sandbox alive, and a lock would keep others out.
void close_all_but(const std::set<int>& kept) {
  std::vector<int> inherited;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    inherited.push_back(std::stoi(entry.filename()));
  }
  for (const int fd : inherited) {
    if (!kept.contains(fd)) {
      ::close(fd);
    }
  }
}

}  // namespace

Successor::Successor(int kept, const std::function<void()>& work) {
  const std::vector<Fd> processes = own_processes();
  pid_ = ::fork();
  if (pid_ < 0) {
    throw system_failure("cannot start the process that guards the project's settings");
  }
  if (pid_ > 0) {
    return;
  }
  try {
    ::setsid();
    ::prctl(PR_SET_NAME, "settings-guard");  // `killall envhost` then spares it
    sigset_t all{};
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    std::set<int> needed{STDERR_FILENO, kept};
    for (const Fd& process : processes) {
      needed.insert(process.get());
    }
    close_all_but(needed);
    wait_for(processes.front().get(), POLLIN);
    const Deadline deadline = after_ms(10'000);
    for (const Fd& process : processes) {
      wait_for(process.get(), POLLIN, deadline);
    }
    work();
  } catch (...) {
    ::_exit(1);  // the next run finds the work undone
  }
  ::_exit(0);
}

void Successor::dismiss() const {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

}  // namespace envhost::host::agents
