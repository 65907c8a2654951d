#include "guest/watch/watch_table.hpp"

#include <sys/fsuid.h>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t most_watches = 64;
constexpr std::chrono::hours abandoned_after{1};
// How long the second half of a move is waited for.
constexpr std::chrono::milliseconds move_grace{500};

}  // namespace

std::string WatchTable::start(WatchedFolder folder, bool recursive, const User& user,
                              const Call& call) {
  std::unique_lock lock{mutex_};
  if (!inotify_) {
    inotify_ = std::make_unique<SharedInotify>();
  }
  if (!collector_.joinable()) {
    collector_ = std::jthread{
        [this, stopped = Flag{}](const std::stop_token& stop) { collect(stop, stopped); }};
  }
  catch_up(lock);  // or the new watch would get earlier events of a folder that is already watched
  make_room();
  std::string id = "w-" + random_id();
  entries_.emplace(
      id, Entry{std::make_unique<FolderWatch>(*inotify_, std::move(folder), recursive, user, call),
                Clock::now()});
  return id;
}

WatchEvents::Result WatchTable::take_events(const std::string& id, Deadline deadline,
                                            const Call& call) {
  std::unique_lock lock{mutex_};
  catch_up(lock);
  for (;;) {
    Entry& entry = find(id);
    entry.last_asked = Clock::now();
    if (entry.watch->has_changes() || (deadline && entry.last_asked >= *deadline)) {
      return entry.watch->take_changes();
    }
    const auto waiter = waiters_.insert(waiters_.end(), Waiter{id, Flag{}});
    std::array fds{pollfd{waiter->woken.fd(), POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
    lock.unlock();
    poll_until(fds, deadline);
    lock.lock();
    waiters_.erase(waiter);
    call.throw_if_cancelled();
  }
}

void WatchTable::stop(const std::string& id) {
  const std::lock_guard lock{mutex_};
  find(id);
  entries_.erase(id);
  wake_waiters();
}

WatchTable::Entry& WatchTable::find(const std::string& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    throw Error{Code::not_found,
                "there is no watch " + in_quotes(id) + "; start one with start_watch"};
  }
  return found->second;
}

void WatchTable::make_room() {
  if (entries_.size() < most_watches) {
    return;
  }
  const auto stalest = std::ranges::min_element(
      entries_, {}, [](const auto& entry) { return entry.second.last_asked; });
  if (Clock::now() - stalest->second.last_asked < abandoned_after) {
    throw Error{Code::busy, "there are " + std::to_string(most_watches) +
                                " watches already; end one with stop_watch"};
  }
  entries_.erase(stalest);
}

// Waits until the watches have seen every event from before this call.
void WatchTable::catch_up(std::unique_lock<std::mutex>& lock) {
  if (inotify_ && is_readable(inotify_->fd())) {
    round_done_.wait(lock, [this, seen = rounds_] { return rounds_ != seen; });
  }
}

void WatchTable::collect(const std::stop_token& stop, const Flag& stopped) {
  // This thread has inherited the file system user of the call that started it.
  ::setfsuid(::geteuid());
  ::setfsgid(::getegid());
  const std::stop_callback on_stop{stop, [&] { stopped.raise(); }};
  for (Deadline moves_due; !stop.stop_requested();) {
    std::array fds{pollfd{inotify_->fd(), POLLIN, 0}, pollfd{stopped.fd(), POLLIN, 0}};
    poll_until(fds, moves_due);
    const std::lock_guard lock{mutex_};
    pass_on_events();
    const bool awaits_moves = std::ranges::any_of(
        entries_, [](const auto& entry) { return entry.second.watch->awaits_moves(); });
    moves_due = awaits_moves ? Deadline{Clock::now() + move_grace} : Deadline{};
    ++rounds_;
    round_done_.notify_all();
    wake_waiters();
  }
}

void WatchTable::pass_on_events() {
  inotify_->read([this](const SharedInotify::Event& event) {
    for (const auto& [id, entry] : entries_) {
      entry.watch->on_event(event);
    }
  });
  if (!is_readable(inotify_->fd())) {
    for (const auto& [id, entry] : entries_) {
      entry.watch->on_queue_empty(Clock::now() - move_grace);
    }
  }
}

void WatchTable::wake_waiters() const {
  for (const Waiter& waiter : waiters_) {
    const auto found = entries_.find(waiter.id);
    if (found == entries_.end() || found->second.watch->has_changes()) {
      waiter.woken.raise();
    }
  }
}

StartWatch::Result answer(const StartWatch& request, Scope& scope) {
  OpenFolder top = scope.workspace().find_directory(request.path);
  WatchedFolder watched{.fd = std::move(top.fd)};
  if (scope.denied) {
    watched.hides = [denied = scope.denied, folder = top.path](const std::string& path,
                                                               bool is_folder) {
      return denied->rule_for(join_path(folder, path), is_folder) != nullptr;
    };
  }
  return {scope.session.state.watches.start(std::move(watched), request.recursive, scope.user,
                                            scope.call)};
}

WatchEvents::Result answer(const WatchEvents& request, Scope& scope) {
  return scope.session.state.watches.take_events(request.watch_id, after_ms(request.wait_ms),
                                                 scope.call);
}

StopWatch::Result answer(const StopWatch& request, Scope& scope) {
  scope.session.state.watches.stop(request.watch_id);
  return {};
}

}  // namespace envhost::guest
