#include "guest/process/foreground.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "wire/foreground.hpp"
#include "wire/socket_file.hpp"

namespace envhost::guest {

int run_in_foreground(const char* host_socket, std::span<char*> argv) {
  const pid_t child = ::fork();
  if (child < 0) {
    throw system_failure("cannot run " + in_quotes(argv[0]));
  }
  if (child == 0) {
    ::setpgid(0, 0);
    ::tcsetpgrp(STDIN_FILENO, ::getpid());
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execvp(argv[0], argv.data());
    const int cause = errno;
    std::fprintf(stderr, "envhost: %s\n",
                 system_failure("cannot run " + in_quotes(argv[0]) + " in the sandbox").what());
    ::_exit(cause == ENOENT ? 127 : 126);
  }
  int status = 0;
  while (::waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
    wire::ask_at(host_socket, wire::program_stopped, {});
    ::kill(-child, SIGCONT);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace envhost::guest
