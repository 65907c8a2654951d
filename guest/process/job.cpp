#include "guest/process/job.hpp"

#include <sys/socket.h>

#include <csignal>

#include "guest/process/descendants.hpp"
#include "guest/process/fd_passing.hpp"
#include "guest/process/keeper_protocol.hpp"

namespace envhost::guest {
namespace {

using Kind = KeeperReport::Kind;

std::string order_for(const Launch& launch) {
  std::string strings = launch.directory + '\0';
  for (const std::string& argument : launch.argv) {
    strings.append(argument).append(1, '\0');
  }
  strings += launch.environment;
  const User& user = launch.user;
  const KeeperOrder order{.timeout_ms = launch.timeout_ms,
                          .memory_bytes = launch.memory_bytes,
                          .max_processes = launch.max_processes,
                          .group_count = static_cast<std::uint32_t>(user.groups.size()),
                          .argument_count = static_cast<std::uint32_t>(launch.argv.size()),
                          .string_bytes = static_cast<std::uint32_t>(strings.size()),
                          .uid = user.uid,
                          .gid = user.gid,
                          .switch_user = !user.is_own,
                          .terminal = launch.terminal,
                          .background = launch.background,
                          .times_leftovers = launch.times_leftovers};
  std::string bytes{reinterpret_cast<const char*>(&order), sizeof order};
  bytes.append(reinterpret_cast<const char*>(user.groups.data()),
               user.groups.size() * sizeof(gid_t));
  return bytes + strings;
}

}  // namespace

Job::Job(KeeperPool& pool, const Launch& launch)
    : pool_{pool}, keeper_{pool.take()}, program_{launch.argv[0]}, directory_{launch.directory} {
  const std::string order = order_for(launch);
  // An idle keeper may have been killed; it never saw the order then, so another may take it.
  for (int tries = 0; !send_with_fds(keeper_.socket.get(), order, launch.fds); ++tries) {
    if (errno != EPIPE || tries > 32) {
      throw system_failure("cannot start a command");
    }
    keeper_ = pool.take();
  }
}

Job::~Job() {
  if (over_ && !keeper_spent_) {
    pool_.put_back(std::move(keeper_));
  }
}

void Job::update() {
  KeeperReport report{};
  if (::recv(keeper_.socket.get(), &report, sizeof report, MSG_WAITALL) != sizeof report) {
    // Its keeper was killed, and the guest's main thread kills what that left behind.
    keeper_spent_ = true;
    over_ = true;
    exit_ = exit_.value_or(Exit{.code = 128 + SIGKILL});
    return;
  }
  over_ = report.empty;
  switch (report.kind) {
    case Kind::started:
      pid_ = report.value;
      break;
    case Kind::exited:
      exit_ = {.code = report.value, .timed_out = report.timed_out};
      break;
    case Kind::emptied:
      break;
    case Kind::cannot_execute:
      if (report.value == E2BIG) {
        throw Error{Code::too_large,
                    "the arguments and environment are more than the system takes; pass large "
                    "input through stdin or a file"};
      }
      exit_ = {.code = report.value == ENOENT ? 127 : 126,
               .complaint = system_failure(program_, report.value).what()};
      break;
    case Kind::cannot_enter:
      throw system_failure("cannot run in " + in_quotes(directory_), report.value);
    case Kind::cannot_switch:
      throw system_failure("cannot switch to the call's user", report.value);
    case Kind::cannot_fork:
      throw system_failure("cannot start a process", report.value);
  }
}

std::vector<pid_t> Job::processes(const std::set<pid_t>& spared) const {
  // A keeper that has ended may have lost its pid to another process.
  return keeper_spent_ ? std::vector<pid_t>{} : descendants_of(keeper_.pid, spared);
}

void Job::signal(int signal) const {
  for (const pid_t pid : processes()) {
    ::kill(pid, signal);
  }
}

void Job::kill() const {
  keeper_spent_ = true;
  ::shutdown(keeper_.socket.get(), SHUT_WR);
}

void Job::kill_and_wait() {
  kill();
  while (!over_) {
    update();
  }
}

}  // namespace envhost::guest
