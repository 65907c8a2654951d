#include "guest/process/keeper_pool.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "guest/process/descendants.hpp"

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
  // It must not hold the guest's stream open.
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
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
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

}  // namespace envhost::guest
