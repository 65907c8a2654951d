#include "guest/process/keeper.hpp"

#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "guest/process/descendants.hpp"
#include "guest/process/fd_passing.hpp"
#include "guest/process/job.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t most_idle = 16;
constexpr std::chrono::seconds longest_idle{10};
constexpr std::size_t most_alive = 2048;

// Each running command holds several descriptors, and the usual soft limit is 1024.
rlim_t raise_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t usual = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return usual;
}

using Kind = KeeperReport::Kind;

constexpr int guest_socket = STDIN_FILENO;

struct ReceivedRequest : KeeperRequest {
  std::vector<Fd> fds;
  std::vector<gid_t> groups;
  std::string strings;
  std::vector<char*> argv;
  std::vector<char*> environment;
};

void receive_exactly(void* into, std::size_t size) {
  if (size > 0 && ::recv(guest_socket, into, size, MSG_WAITALL) != static_cast<ssize_t>(size)) {
    ::_exit(0);
  }
}

void receive(ReceivedRequest& request) {
  const std::span header{reinterpret_cast<char*>(static_cast<KeeperRequest*>(&request)),
                         sizeof(KeeperRequest)};
  if (!receive_with_fds(guest_socket, header, request.fds)) {
    ::_exit(0);
  }
  request.groups.resize(request.group_count);
  receive_exactly(request.groups.data(), request.groups.size() * sizeof(gid_t));
  request.strings.resize(request.string_bytes);
  receive_exactly(request.strings.data(), request.strings.size());
  for (std::size_t at = request.strings.find('\0') + 1; at < request.strings.size();
       at = request.strings.find('\0', at) + 1) {
    (request.argv.size() < request.argument_count ? request.argv : request.environment)
        .push_back(&request.strings[at]);
  }
  request.argv.push_back(nullptr);
  request.environment.push_back(nullptr);
}

void report(KeeperReport what) { ::send(guest_socket, &what, sizeof what, MSG_NOSIGNAL); }

// Lowers the hard limit too, so that the command cannot raise it again. A lower limit stays.
void lower_limit(int resource, std::int64_t most) {
  rlimit limit{};
  if (most > 0 && ::getrlimit(resource, &limit) == 0) {
    limit.rlim_max = std::min(limit.rlim_max, static_cast<rlim_t>(most));
    limit.rlim_cur = std::min(limit.rlim_cur, limit.rlim_max);
    ::setrlimit(resource, &limit);
  }
}

// Runs after vfork, so it makes system calls only. Returns the step that failed.
Kind exec_command(const ReceivedRequest& request) {
  ::setsid();
  for (std::size_t index = 0; index < request.fds.size(); ++index) {
    const int place = static_cast<int>(index) + (index < 3 ? 0 : first_extra_fd - 3);
    ::dup2(request.fds[index].get(), place);
  }
  if (request.terminal) {
    ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  }
  if (request.switch_user &&
      (::syscall(SYS_setgroups, request.groups.size(), request.groups.data()) != 0 ||
       ::syscall(SYS_setresgid, request.gid, request.gid, request.gid) != 0 ||
       ::syscall(SYS_setresuid, request.uid, request.uid, request.uid) != 0)) {
    return Kind::cannot_switch;
  }
  if (::chdir(request.strings.c_str()) != 0) {
    return Kind::cannot_enter;
  }
  // RLIMIT_AS would be wrong here, since a JVM or V8 reserves far more address space than it uses.
  lower_limit(RLIMIT_DATA, request.memory_bytes);
  lower_limit(RLIMIT_NPROC, request.max_processes);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execvp(request.argv[0], request.argv.data());
  return Kind::cannot_execute;
}

// Returns the command's pid. If the command cannot start, reports why and returns nothing.
std::optional<pid_t> start(ReceivedRequest& request) {
  static volatile Kind outcome;
  static volatile int cause;
  outcome = Kind::started;
  char** const own_environment = std::exchange(environ, request.environment.data());
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn cannot switch users, and is slower
  const pid_t pid = ::vfork();
  if (pid == 0) {
    outcome = exec_command(request);
    cause = errno;
    ::_exit(127);
  }
  // execvp also says EACCES when it merely could not search some folder of PATH.
  if (const char* search_path = std::getenv("PATH");
      outcome == Kind::cannot_execute && cause == EACCES && search_path != nullptr &&
      std::strchr(request.argv[0], '/') == nullptr &&
      find_program(request.argv[0], search_path, F_OK).empty()) {
    cause = ENOENT;
  }
  environ = own_environment;
  if (pid < 0) {
    report({.kind = Kind::cannot_fork, .value = errno, .empty = true});
    return {};
  }
  if (outcome != Kind::started) {
    ::waitpid(pid, nullptr, 0);
    report({.kind = outcome, .value = cause, .empty = true});
    return {};
  }
  return pid;
}

// Follows one command until it and all of its descendants have ended.
class Supervisor {
 public:
  Supervisor(pid_t pid, const ReceivedRequest& request, int child_signals)
      : pid_{pid},
        timeout_covers_descendants_{request.timeout_covers_descendants},
        child_signals_{child_signals} {
    if (request.timeout_ms > 0) {
      deadline_ = after_ms(request.timeout_ms);
    }
  }

  void run() {
    for (bool empty = false; !empty;) {
      std::array fds{pollfd{guest_socket, POLLIN, 0}, pollfd{child_signals_, POLLIN, 0}};
      const bool timed_out = !poll_until(fds, deadline_);
      if (timed_out || fds[0].revents != 0) {
        kill_all(timed_out);
        return;
      }
      signalfd_siginfo ignored{};
      [[maybe_unused]] const ssize_t count = ::read(child_signals_, &ignored, sizeof ignored);
      empty = reap();
      report_progress({.empty = empty});
    }
  }

 private:
  // True if no child is left.
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == pid_ && !exit_code_) {
        exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
      }
    }
    return ended < 0;
  }

  void kill_all(bool timed_out) {
    if (!exit_code_) {
      // The whole group is killed at once, so that no script goes on to its next line.
      ::kill(-pid_, SIGKILL);
    }
    const bool empty = kill_descendants([this] { return reap(); });
    exit_code_ = exit_code_.value_or(128 + SIGKILL);
    report_progress({.timed_out = timed_out, .empty = empty});
    if (!empty) {
      ::_exit(1);
    }
  }

  void report_progress(KeeperReport progress) {
    if (exit_code_ && !std::exchange(exit_reported_, true)) {
      progress.kind = Kind::exited;
      progress.value = *exit_code_;
      report(progress);
      if (!timeout_covers_descendants_) {
        deadline_.reset();
      }
    } else if (progress.empty) {
      report({.kind = Kind::emptied, .empty = true});
    }
  }

  pid_t pid_;
  bool timeout_covers_descendants_;
  int child_signals_;
  Deadline deadline_;
  std::optional<int> exit_code_;
  bool exit_reported_ = false;
};

}  // namespace

KeeperPool::KeeperPool() : usual_open_files_{raise_open_files()} {}

Keeper KeeperPool::take() {
  const std::lock_guard lock{mutex_};
  if (ended_) {
    throw Error{Code::unavailable, "the environment is closing"};
  }
  if (idle_.empty()) {
    return start();
  }
  Keeper keeper = std::move(idle_.back());
  idle_.pop_back();
  return keeper;
}

void KeeperPool::put_back(Keeper keeper) {
  const std::lock_guard lock{mutex_};
  if (idle_.size() < most_idle) {
    keeper.idle_since = Clock::now();
    idle_.push_back(std::move(keeper));
  }
  if (idle_.size() > 1 && !std::exchange(retirement_planned_, true)) {
    ::kill(::getpid(), SIGCHLD);
  }
}

Deadline KeeperPool::retire_idle() {
  const std::lock_guard lock{mutex_};
  while (idle_.size() > 1 && idle_.front().idle_since + longest_idle <= Clock::now()) {
    idle_.erase(idle_.begin());
  }
  retirement_planned_ = idle_.size() > 1;
  return retirement_planned_ ? Deadline{idle_.front().idle_since + longest_idle} : std::nullopt;
}

Keeper KeeperPool::start() {
  if (alive_.size() >= most_alive) {
    throw Error{Code::busy, std::to_string(most_alive) +
                                " commands still have processes running; end some of them first"};
  }
  auto [ours, theirs] = socket_pair();
  Keeper keeper{.socket = std::move(ours)};

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  // The keeper must not inherit stdout, which would hold the guest's stream open.
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::string open_files = std::to_string(usual_open_files_);
  const std::array<const char*, 4> argv{"envhost-guest", "keeper", open_files.c_str(), nullptr};
  const int failure = ::posix_spawn(&keeper.pid, "/proc/self/exe", &actions, &attributes,
                                    const_cast<char* const*>(argv.data()), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw system_failure("cannot start a command", failure);
  }
  alive_.insert(keeper.pid);
  return keeper;
}

void KeeperPool::reap() {
  const std::lock_guard lock{mutex_};
  bool strays_possible = false;
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    // A command can stop its keeper, which would then never enforce the timeout.
    if (WIFSTOPPED(status)) {
      ::kill(pid, SIGCONT);
      continue;
    }
    alive_.erase(pid);
    std::erase_if(idle_, [pid](const Keeper& keeper) { return keeper.pid == pid; });
    strays_possible = strays_possible || status != 0;
  }
  if (strays_possible) {
    signal_descendants(::getpid(), SIGKILL, alive_);
  }
}

void KeeperPool::end_all() {
  const std::lock_guard lock{mutex_};
  ended_ = true;
  kill_descendants([] {
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    return pid < 0;
  });
}

void run_keeper(rlim_t open_files) {
  ::prctl(PR_SET_NAME, "keeper");
  // Commands get the usual limit and dispositions, whatever the guest has.
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = open_files;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    std::signal(signal, SIG_DFL);
  }
  sigset_t child_ended;
  ::sigemptyset(&child_ended);
  ::sigaddset(&child_ended, SIGCHLD);
  const Fd child_signals = Fd::checked(::signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK),
                                       "cannot make a signalfd");
  // These numbers are occupied, so that no received descriptor lands on one that dup2 overwrites.
  for (int place = first_extra_fd; place < first_extra_fd + 2; ++place) {
    ::dup3(child_signals.get(), place, O_CLOEXEC);
  }
  for (;;) {
    ReceivedRequest request{};
    receive(request);
    if (const std::optional<pid_t> pid = start(request)) {
      request.fds.clear();
      if (request.background) {
        report({.kind = Kind::started, .value = *pid});
      }
      Supervisor{*pid, request, child_signals.get()}.run();
    }
  }
}

}  // namespace envhost::guest
