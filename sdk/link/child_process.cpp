#include "link/child_process.hpp"

#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

namespace envhost::link {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) {
    pointers.push_back(const_cast<char*>(string.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

// Boost.Process does not suit an SDK that is compiled with its user's Boost. Its launchers fork,
// which is slow in a large host, or are unsafe with threads. Since 1.86 it is also a library that
// each plugin would have to link, and its way of waiting differs between versions.
pid_t spawn(const ChildSpec& spec) {
  const std::vector<char*> argv = pointers_to(spec.argv);
  const std::vector<char*> environment =
      spec.environment ? pointers_to(*spec.environment) : std::vector<char*>{};

  // Copy the extra descriptors above their targets, so that no dup2 overwrites one still needed.
  std::vector<Fd> more;
  more.reserve(spec.more_fds.size());
  const auto first_free = static_cast<int>(STDERR_FILENO + 1 + spec.more_fds.size());
  for (const int fd : spec.more_fds) {
    more.push_back(
        Fd::checked(::fcntl(fd, F_DUPFD_CLOEXEC, first_free), "cannot copy a descriptor"));
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const int fd : {spec.input, spec.output, spec.errors}) {
    if (fd < 0) {
      ::posix_spawn_file_actions_addopen(&actions, target++, "/dev/null", O_RDWR, 0);
    } else {
      ::posix_spawn_file_actions_adddup2(&actions, fd, target++);
    }
  }
  for (const Fd& fd : more) {
    ::posix_spawn_file_actions_adddup2(&actions, fd.get(), target++);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, target);
  if (!spec.directory.empty()) {
    ::posix_spawn_file_actions_addchdir_np(&actions, spec.directory.c_str());
  }

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int failure = ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(),
                                     spec.environment ? environment.data() : environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw system_failure("cannot run " + in_quotes(spec.argv[0]), failure);
  }
  return pid;
}

}  // namespace

ChildProcess::ChildProcess(const ChildSpec& spec) : pid_{spawn(spec)} {}

ChildProcess::~ChildProcess() {
  if (!exit_code_) {
    ::kill(-pid_, SIGKILL);
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
}

std::optional<int> ChildProcess::wait(Deadline deadline, int cancel_fd) {
  if (exit_code_) {
    return exit_code_;
  }
  // The pidfd is made for each wait, so that a child which merely runs holds no descriptor.
  const Fd process = Fd::checked(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)),
                                 "cannot wait for a program");
  std::array fds{pollfd{process.get(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
  poll_until(fds, deadline);
  if (int status = 0; fds[0].revents != 0) {
    if (::waitpid(pid_, &status, 0) != pid_) {
      throw system_failure("cannot wait for a program");
    }
    exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit_code_;
}

}  // namespace envhost::link
