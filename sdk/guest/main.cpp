// envhost-guest: the only code that touches a workspace's files and processes.
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "guest/machine.hpp"
#include "guest/process/keeper_main.hpp"
#include "guest/server/stream_server.hpp"

namespace envhost::guest {
namespace {

// The main thread's job: reap children until told to end, then take every process along.
[[noreturn]] void supervise(Machine& machine, const std::function<void()>& before_exit) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {
    ::sigaddset(&awaited, signal);
  }
  for (int signal = 0; ::sigwait(&awaited, &signal) != 0 || signal == SIGCHLD;) {
    machine.keepers.reap();
  }
  before_exit();
  machine.keepers.end_all();
  ::_exit(0);  // other threads may still be at work, so no destructor may run
}

[[noreturn]] void serve_stdio(Machine& machine) {
  const auto server = StreamServer::start(machine, Fd{STDIN_FILENO}, Fd{STDOUT_FILENO},
                                          [] { ::kill(::getpid(), SIGTERM); });
  supervise(machine, [&] { server->finish(); });
}

int run(std::span<char*> arguments) {
  // Nothing has a handler: signals are waited for, and a broken pipe is a failed write.
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  const std::string_view mode = arguments.size() > 1 ? arguments[1] : "";
  if (mode == "keeper" && arguments.size() == 3) {
    run_keeper(std::stoull(arguments[2]));
  }
  if (mode == "stdio") {
    // Hundreds of guests may share a machine, so memory goes back to it soon.
    ::mallopt(M_ARENA_MAX, 4);
    ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
    ::mallopt(M_TRIM_THRESHOLD, 1 << 20);
    Machine machine;
    serve_stdio(machine);
  }
  write_all(STDERR_FILENO, "envhost-guest " ENVHOST_VERSION " is started by envhost's backends.\n");
  return 2;
}

}  // namespace
}  // namespace envhost::guest

int main(int argc, char** argv) {
  try {
    return envhost::guest::run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "envhost-guest: %s\n", error.what());
    return 1;
  }
}
