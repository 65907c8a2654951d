#include "server/fleet/private_server.hpp"

#include <csignal>

#include "host/core/log.hpp"
#include "lib/trees/trees.hpp"

namespace envhost::host::service {
namespace {

constexpr int most_private_servers = 4096;

void delete_all(Fleet& fleet) {
  for_each_in_parallel(fleet.all(), [&fleet](const Served& served) {
    try {
      fleet.remove(served);
    } catch (...) {
      log(LogLevel::warning, current_error().what(), {{"environment", served->id()}});
    }
  });
}

}  // namespace

void make_private(Settings& settings) {
  settings.listen = "127.0.0.1:0";
  settings.tls.reset();
  settings.drain_timeout = {};
  // One client needs fewer, and so its log need not warn of a usual limit of open files.
  settings.max_connections = std::min(settings.max_connections, settings.max_calls);
}

ServerFolder claim_private_folder(const fs::path& state_dir) {
  for (int number = 1; number <= most_private_servers; ++number) {
    try {
      ServerFolder folder{state_dir, "private-" + std::to_string(number)};
      remove_tree(folder.path() / "requests");
      return folder;
    } catch (const Error& error) {
      if (error.code() != Code::busy) {
        throw;
      }
    }
  }
  throw Error{Code::busy, std::to_string(most_private_servers) +
                              " private servers are using the state folder " +
                              in_quotes(state_dir.native()) + "; end some"};
}

PrivateRun::PrivateRun(Fleet& fleet) : fleet_{fleet} {
  delete_all(fleet_);
  watcher_ = std::jthread{[this] { watch_input(); }};
}

PrivateRun::~PrivateRun() {
  ending_.raise();
  delete_all(fleet_);
}

// Unlike a parent-death signal, a pipe is not tied to the thread that started this process.
void PrivateRun::watch_input() const {
  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {ending_.fd(), POLLIN, 0}}};
  std::array<char, 256> ignored{};
  while (!ending_.raised()) {
    if (::poll(watched.data(), watched.size(), -1) <= 0 || watched[0].revents == 0) {
      continue;
    }
    const ssize_t count = ::read(STDIN_FILENO, ignored.data(), ignored.size());
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) {
      ::kill(::getpid(), SIGTERM);
      return;
    }
  }
}

}  // namespace envhost::host::service
