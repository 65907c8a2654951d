#include "guest/process/keeper_main.hpp"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <envhost/fd.hpp>

#include "guest/process/descendants.hpp"
#include "guest/process/fd_passing.hpp"
#include "guest/process/find_program.hpp"
#include "guest/process/keeper_protocol.hpp"

namespace envhost::guest {
namespace {

using Kind = KeeperReport::Kind;

constexpr int guest_socket = STDIN_FILENO;

struct Order : KeeperOrder {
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

void receive(Order& order) {
  const std::span header{reinterpret_cast<char*>(static_cast<KeeperOrder*>(&order)),
                         sizeof(KeeperOrder)};
  if (!receive_with_fds(guest_socket, header, order.fds)) {
    ::_exit(0);
  }
  order.groups.resize(order.group_count);
  receive_exactly(order.groups.data(), order.groups.size() * sizeof(gid_t));
  order.strings.resize(order.string_bytes);
  receive_exactly(order.strings.data(), order.strings.size());
  for (std::size_t at = order.strings.find('\0') + 1; at < order.strings.size();
       at = order.strings.find('\0', at) + 1) {
    (order.argv.size() < order.argument_count ? order.argv : order.environment)
        .push_back(&order.strings[at]);
  }
  order.argv.push_back(nullptr);
  order.environment.push_back(nullptr);
}

void report(KeeperReport what) { ::send(guest_socket, &what, sizeof what, MSG_NOSIGNAL); }

// The hard limit too, so that the command cannot raise it again. A lower one stays.
void lower_limit(int resource, std::int64_t most) {
  rlimit limit{};
  if (most > 0 && ::getrlimit(resource, &limit) == 0) {
    limit.rlim_max = std::min(limit.rlim_max, static_cast<rlim_t>(most));
    limit.rlim_cur = std::min(limit.rlim_cur, limit.rlim_max);
    ::setrlimit(resource, &limit);
  }
}

// Runs after vfork, so it makes system calls only. Returns the step that failed.
Kind become_command(const Order& order) {
  ::setsid();
  for (std::size_t index = 0; index < order.fds.size(); ++index) {
    const int place = static_cast<int>(index) + (index < 3 ? 0 : first_extra_fd - 3);
    ::dup2(order.fds[index].get(), place);
  }
  if (order.terminal) {
    ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  }
  if (order.switch_user &&
      (::syscall(SYS_setgroups, order.groups.size(), order.groups.data()) != 0 ||
       ::syscall(SYS_setresgid, order.gid, order.gid, order.gid) != 0 ||
       ::syscall(SYS_setresuid, order.uid, order.uid, order.uid) != 0)) {
    return Kind::cannot_switch;
  }
  if (::chdir(order.strings.c_str()) != 0) {
    return Kind::cannot_enter;
  }
  // Not the address space, most of which a JVM or V8 only reserves.
  lower_limit(RLIMIT_DATA, order.memory_bytes);
  lower_limit(RLIMIT_NPROC, order.max_processes);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execvp(order.argv[0], order.argv.data());
  return Kind::cannot_execute;
}

// The command's pid, or nothing after reporting why there is none.
std::optional<pid_t> start(Order& order) {
  static volatile Kind outcome;
  static volatile int cause;
  outcome = Kind::started;
  char** const own_environment = std::exchange(environ, order.environment.data());
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn cannot switch users, and is slower
  const pid_t pid = ::vfork();
  if (pid == 0) {
    outcome = become_command(order);
    cause = errno;
    ::_exit(127);
  }
  // execvp also says EACCES when it merely could not search some folder of PATH.
  if (const char* search_path = std::getenv("PATH");
      outcome == Kind::cannot_execute && cause == EACCES && search_path != nullptr &&
      std::strchr(order.argv[0], '/') == nullptr &&
      find_program(order.argv[0], search_path, F_OK).empty()) {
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
class Watch {
 public:
  Watch(pid_t pid, const Order& order, int child_signals)
      : pid_{pid}, times_leftovers_{order.times_leftovers}, child_signals_{child_signals} {
    if (order.timeout_ms > 0) {
      deadline_ = after_ms(order.timeout_ms);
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
      tell({.empty = empty});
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
      ::kill(-pid_,
             SIGKILL);  // the whole group at once, so that no script goes on to its next line
    }
    const bool empty = kill_descendants([this] { return reap(); });
    exit_code_ = exit_code_.value_or(128 + SIGKILL);
    tell({.timed_out = timed_out, .empty = empty});
    if (!empty) {
      ::_exit(1);
    }
  }

  void tell(KeeperReport news) {
    if (exit_code_ && !std::exchange(exit_told_, true)) {
      news.kind = Kind::exited;
      news.value = *exit_code_;
      report(news);
      if (!times_leftovers_) {
        deadline_.reset();
      }
    } else if (news.empty) {
      report({.kind = Kind::emptied, .empty = true});
    }
  }

  pid_t pid_;
  bool times_leftovers_;
  int child_signals_;
  Deadline deadline_;
  std::optional<int> exit_code_;
  bool exit_told_ = false;
};

}  // namespace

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
  // Taken, so that no passed descriptor arrives where a command's extra ones belong.
  for (int place = first_extra_fd; place < first_extra_fd + 2; ++place) {
    ::dup3(child_signals.get(), place, O_CLOEXEC);
  }
  for (;;) {
    Order order{};
    receive(order);
    if (const std::optional<pid_t> pid = start(order)) {
      order.fds.clear();
      if (order.background) {
        report({.kind = Kind::started, .value = *pid});
      }
      Watch{*pid, order, child_signals.get()}.run();
    }
  }
}

}  // namespace envhost::guest
