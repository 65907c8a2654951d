// envhost-guest: the only code that touches a workspace's files and processes.
//
//   stdio                 serves one stream, and ends with it
//   confined              the same under bubblewrap, whose errors shared the stream until now
//   attach NAME SECONDS   hands its stream to the lasting guest NAME, which ends after that long
//     [SOCKET TOKEN]      with no stream; 0 is never. It prefers a stream to the host's SOCKET
//   relay NAME SECONDS    like attach, but stays between the two, so that the stream can resume.
//     [ID]                With an ID it outlives this stream, and `resume ID` brings it another
//   mailbox NAME SECONDS  like attach, but keeps the stream under the name BOX. The commands
//     BOX                 `put BOX` and `take BOX TAKEN MOST` then carry it in pieces
//   install PATH          copies itself there
//   init [SECONDS]        is a container's first process, which ends if no guest comes by then
//   keeper LIMIT          runs commands for a guest
//   foreground SOCKET     runs a program with job control, and tells SOCKET when that stops
//     PROGRAM...
//   redirect MODE...      first redirects this network's traffic to the guest, then runs that mode
//   unshare PROGRAM...    runs the program in a new network whose traffic is redirected so
//   join FILE PROGRAM...  runs the program in the control group of that cgroup.procs
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "guest/guest_state.hpp"
#include "guest/network/redirection.hpp"
#include "guest/process/descendants.hpp"
#include "guest/process/foreground.hpp"
#include "guest/process/keeper.hpp"
#include "guest/server/mailbox.hpp"
#include "guest/server/relay.hpp"
#include "guest/server/rendezvous.hpp"
#include "guest/server/stream_server.hpp"

namespace envhost::guest {
namespace {

// Tells `init` that the guest's host is gone, so the container has no more use.
constexpr int exit_orphaned = 75;

// Returns true when a child ends or the deadline passes, and false when this process is told to
// end.
bool wait_for_signal(Deadline deadline = {}) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {
    ::sigaddset(&awaited, signal);
  }
  timespec left{};
  if (deadline) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(*deadline - Clock::now());
    left.tv_sec = std::max<std::int64_t>(seconds.count(), 0);
  }
  const int signal = ::sigtimedwait(&awaited, nullptr, deadline ? &left : nullptr);
  return signal < 0 || signal == SIGCHLD;
}

void reap_until_terminated(KeeperPool& keepers) {
  while (wait_for_signal(keepers.retire_idle())) {
    keepers.reap();
  }
}

// Other threads may still be at work, so no destructor may run.
[[noreturn]] void end(GuestState& state, int exit_code) {
  state.keepers.end_all();
  ::_exit(exit_code);
}

void prepare_to_serve() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Hundreds of guests may share a machine, so malloc is told to return freed memory early.
  ::mallopt(M_ARENA_MAX, 4);
  ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

[[noreturn]] void serve_stdio() {
  prepare_to_serve();
  GuestState state;
  const auto server = StreamServer::start(state, Fd{STDIN_FILENO}, Fd{STDOUT_FILENO},
                                          [] { ::kill(::getpid(), SIGTERM); });
  reap_until_terminated(state.keepers);
  server->finish();
  end(state, 0);
}

[[noreturn]] void accept_streams(GuestState& state, int listener, std::int64_t orphan_seconds) {
  std::atomic<int> streams{0};
  const Flag stream_ended;
  for (;;) {
    std::array fds{pollfd{listener, POLLIN, 0}, pollfd{stream_ended.fd(), POLLIN, 0}};
    if (streams > 0 || orphan_seconds == 0) {
      poll_until(fds, {});
    } else if (!PausableTimeout{orphan_seconds}.poll(fds)) {
      end(state, exit_orphaned);
    }
    stream_ended.lower();
    if (std::optional<HandedStream> stream =
            fds[0].revents != 0 ? accept_stream(listener) : std::nullopt) {
      const auto on_end = [&, attacher = std::make_shared<Fd>(std::move(stream->attacher))] {
        attacher->reset();
        --streams;
        stream_ended.raise();
      };
      ++streams;
      try {
        StreamServer::start(state, std::move(stream->input), std::move(stream->output), on_end);
      } catch (const std::exception&) {
        on_end();
      }
    }
  }
}

[[noreturn]] void serve_lasting(const Fd& listener, std::int64_t orphan_seconds) {
  prepare_to_serve();
  GuestState state;
  std::thread{accept_streams, std::ref(state), listener.get(), orphan_seconds}.detach();
  reap_until_terminated(state.keepers);
  end(state, 0);
}

// The guest is a process of its own, so that it can die and be replaced in a living container.
int run_init(Deadline first_guest_by) {
  while (wait_for_signal(first_guest_by)) {
    if (first_guest_by && Clock::now() >= first_guest_by) {
      if (descendants_of(1).empty()) {
        return 0;
      }
      first_guest_by.reset();
    }
    for (int status = 0; ::waitpid(-1, &status, WNOHANG) > 0;) {
      first_guest_by.reset();
      if (WIFEXITED(status) && WEXITSTATUS(status) == exit_orphaned && descendants_of(1).empty()) {
        return 0;
      }
    }
  }
  return 0;
}

// Returns the host's end of a new stream to the lasting guest.
Fd attach_socket(const std::string& name, std::int64_t orphan_seconds) {
  std::pair<Fd, Fd> ends = socket_pair();
  attach(name, std::move(ends.second), [&](const Fd& listener) {
    ends.first.reset();
    serve_lasting(listener, orphan_seconds);
  });
  return std::move(ends.first);
}

// `argv` is the end of this process's own arguments, so a null follows it.
[[noreturn]] void become(std::span<char*> argv) {
  ::execv(argv[0], argv.data());
  throw system_failure("cannot run " + in_quotes(argv[0]));
}

int run(std::span<char*> arguments) {
  const std::string_view mode = arguments.size() > 1 ? arguments[1] : "";
  if (mode == "join" && arguments.size() > 3) {
    const char* attempt = "cannot join the control group";
    write_all(Fd::checked(::open(arguments[2], O_WRONLY | O_CLOEXEC), attempt).get(), "0", attempt);
    become(arguments.subspan(3));
  }
  if (mode == "unshare" && arguments.size() > 2) {
    enter_new_network();
    redirect_network();
    become(arguments.subspan(2));
  }
  if (mode == "redirect") {
    redirect_network();
    give_up_network_rights();
    return run(arguments.subspan(1));
  }

  // No signal has a handler: signals are waited for, and a broken pipe shows as a failed write.
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);

  if (mode == "keeper" && arguments.size() == 3) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    run_keeper(std::stoull(arguments[2]));
  }
  if (mode == "foreground" && arguments.size() > 3) {
    return run_in_foreground(arguments[2], arguments.subspan(3));
  }
  if (mode == "confined") {
    ::dup2(Fd{::open("/dev/null", O_WRONLY)}.get(), STDERR_FILENO);
  }
  if (mode == "stdio" || mode == "confined") {
    serve_stdio();
  }
  if (mode == "attach" && (arguments.size() == 4 || arguments.size() == 6)) {
    attach(arguments[2], arguments.size() == 6 ? connect_to_host(arguments[4], arguments[5]) : Fd{},
           [&](const Fd& listener) { serve_lasting(listener, std::stoll(arguments[3])); });
    return 0;
  }
  if (mode == "relay" && arguments.size() == 4) {
    relay_here(attach_socket(arguments[2], std::stoll(arguments[3])));
    return 0;
  }
  if (mode == "mailbox" && arguments.size() == 5) {
    // The guest and the mailbox outlive this command. If they inherited one of the backend's pipes,
    // the backend would never see the command end.
    ::closefrom(STDERR_FILENO + 1);
    open_mailbox(arguments[4], attach_socket(arguments[2], std::stoll(arguments[3])));
    return 0;
  }
  if (mode == "put" && arguments.size() == 3) {
    put_in_mailbox(arguments[2]);
    return 0;
  }
  if (mode == "take" && arguments.size() == 5) {
    take_from_mailbox(arguments[2], std::stoull(arguments[3]), std::stoull(arguments[4]));
    return 0;
  }
  if (mode == "relay" && arguments.size() == 5) {
    start_relay(arguments[4], attach_socket(arguments[2], std::stoll(arguments[3])));
    return resume_relay(arguments[4]);
  }
  if (mode == "resume" && arguments.size() == 3) {
    return resume_relay(arguments[2]);
  }
  if (mode == "install" && arguments.size() == 3) {
    std::filesystem::copy_file("/proc/self/exe", arguments[2],
                               std::filesystem::copy_options::overwrite_existing);
    return 0;
  }
  if (mode == "init") {
    return run_init(arguments.size() == 3 ? after_ms(1000 * std::stoll(arguments[2])) : Deadline{});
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
