#include "server/fleet/warm_pool.hpp"

#include <envhost/operations/processes.hpp>
#include <future>
#include <thread>

#include "threads/fan_out.hpp"

namespace envhost::server {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::int64_t max_at_once = 4;
// A refill would compete with the first command of the environment that it replaces.
constexpr milliseconds head_start{50};
// A spare is replaced after this long, since waiting counts against a pod's or sandbox's lifetime.
constexpr seconds longest_wait{3600};
constexpr seconds time_between_age_checks{60};
constexpr seconds shortest_back_off{1};
constexpr seconds longest_back_off{60};

constexpr std::chrono::seconds ping_timeout{2};

void call_if_supported(Environment& environment, std::string_view operation, Depth depth,
                       int cancel_fd) {
  try {
    environment.call_directly({.operation = operation, .cancel_fd = cancel_fd}, depth);
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) {
      throw;
    }
  }
}

// The ping bypasses the middleware, so that it is in no audit log and no history.
void ping(const Served& served, int cancel_fd) {
  // The call would restart a dead environment.
  if (!served->was_ever_lost()) {
    const ServedEnvironment::Use use{served, [] {}};
    call_if_supported(*use, ListProcesses::about.name, Depth::backend, cancel_fd);
  }
  if (served->was_ever_lost()) {
    throw Error{Code::unavailable, "the environment ended before its first use: " +
                                       served->summary().message.value_or("it was disconnected")};
  }
}

// Pings the guest, since the status lags behind a death. Throws cancelled if the guest is silent.
// The ping has a thread of its own, since even a cancelled call waits long for a silent guest.
// Ending the environment waits for that call.
void require_ping(const Served& served) {
  const auto given_up = std::make_shared<Flag>();
  std::packaged_task<void()> question{[served, given_up] { ping(served, given_up->fd()); }};
  std::future<void> answer = question.get_future();
  std::thread{std::move(question)}.detach();
  if (answer.wait_for(ping_timeout) == std::future_status::timeout) {
    given_up->raise();
    throw Error{Code::cancelled, "the environment does not answer"};
  }
  answer.get();
}

}  // namespace

WarmPool::WarmPool(const CatalogueEntry& entry, Provider& provider)
    : entry_{entry}, provider_{provider}, stats_{.pipeline = entry.name, .target = entry.warm} {
  try {
    while (std::ssize(workers_) < std::min(entry.warm, max_at_once)) {
      workers_.emplace_back([this] { work(); });
    }
  } catch (...) {
    close();
    throw;
  }
}

void WarmPool::close() {
  closing_.raise();
  provider_.note_change();
  workers_.clear();
  rejected_.insert(rejected_.end(), waiting_.begin(), waiting_.end());
  for_each_in_parallel(rejected_, provider_.discard);
}

void WarmPool::work() {
  Lock lock{provider_.mutex};
  while (!closing_.raised()) {
    const Clock::time_point now = Clock::now();
    if (Served unwanted = pick_unwanted()) {
      provider_.changed.notify_all();
      lock.unlock();
      provider_.discard(std::exchange(unwanted, nullptr));  // its end may call note_change
      lock.lock();
    } else if (may_start()) {
      start_one(lock);
      provider_.changed.notify_all();
    } else {
      provider_.changed.wait_until(lock,
                                   next_start_ > now ? next_start_ : now + time_between_age_checks);
    }
  }
}

// The caller holds the lock.
Served WarmPool::pick_unwanted() {
  Served unwanted;
  const auto lost = std::ranges::find_if(waiting_, &ServedEnvironment::was_ever_lost);
  if (lost != waiting_.end()) {
    rejected_.push_back(*lost);
    waiting_.erase(lost);
    --provider_.held;
  }
  if (!rejected_.empty()) {
    unwanted = std::move(rejected_.back());
    rejected_.pop_back();
    ++stats_.lost;
    // Back off, since the replacement may die just as quickly.
    next_start_ = std::max(next_start_, Clock::now() + shortest_back_off);
  } else if (!waiting_.empty() && provider_.held > provider_.room()) {
    unwanted = std::move(waiting_.back());
    waiting_.pop_back();
    --provider_.held;
  } else if (std::ssize(waiting_) == entry_.warm &&
             waiting_.front()->retire_if_unused_since(Clock::now() - longest_wait)) {
    unwanted = std::move(waiting_.front());
    waiting_.pop_front();
    --provider_.held;
  }
  return unwanted;
}

// The caller holds the lock.
bool WarmPool::may_start() const {
  return std::ssize(waiting_) + stats_.starting < entry_.warm &&
         provider_.held < provider_.room() && (last_start_worked_ || stats_.starting == 0) &&
         Clock::now() >= next_start_;
}

void WarmPool::start_one(Lock& lock) {
  ++stats_.starting;
  ++provider_.held;
  lock.unlock();
  try {
    Served served = provider_.make(entry_, closing_.fd());
    lock.lock();
    waiting_.push_back(std::move(served));
    last_start_worked_ = true;
    if (std::exchange(back_off_, {}) != seconds{0}) {
      log(LogLevel::info, "the warm pool fills again", {{"pipeline", entry_.name}});
    }
  } catch (...) {
    if (!lock) {
      lock.lock();
    }
    --provider_.held;
    if (!closing_.raised()) {
      note_failure(current_error());
    }
  }
  --stats_.starting;
}

// The caller holds the lock.
void WarmPool::note_failure(const Error& error) {
  if (back_off_ == seconds{0}) {
    log(LogLevel::warning,
        std::string{"cannot fill the warm pool, and will keep trying: "} + error.what(),
        {{"pipeline", entry_.name}});
  }
  ++stats_.failures;
  last_start_worked_ = false;
  back_off_ = std::clamp(2 * back_off_, shortest_back_off, longest_back_off);
  next_start_ = Clock::now() + back_off_;
}

Served WarmPool::pop() {
  const Lock lock{provider_.mutex};
  if (waiting_.empty()) {
    return nullptr;
  }
  if (std::ssize(waiting_) == entry_.warm) {
    next_start_ = std::max(next_start_, Clock::now() + head_start);
  }
  Served served = std::move(waiting_.front());
  waiting_.pop_front();
  --provider_.held;
  provider_.changed.notify_all();
  return served;
}

std::vector<Served> WarmPool::take(std::int64_t count) {
  std::vector<Served> taken;
  while (std::ssize(taken) < count) {
    Served served = pop();
    if (!served) {
      break;
    }
    try {
      require_ping(served);
      taken.push_back(served);
    } catch (...) {
      const Lock lock{provider_.mutex};
      rejected_.push_back(std::move(served));
      provider_.changed.notify_all();
      // This spare timed out, and the others may keep the client waiting just as long.
      if (current_error().code() == Code::cancelled) {
        break;
      }
    }
  }
  const Lock lock{provider_.mutex};
  stats_.hits += std::ssize(taken);
  stats_.misses += count - std::ssize(taken);
  return taken;
}

Metrics::Pool WarmPool::stats() const {
  const Lock lock{provider_.mutex};
  Metrics::Pool stats = stats_;
  stats.ready = std::ssize(waiting_);
  return stats;
}

void start_backend(Environment& environment, int cancel_fd) {
  if (environment.find(EnvironmentStatus::about.name) == nullptr) {
    return;
  }
  const Result result = environment.call_directly(
      {.operation = EnvironmentStatus::about.name, .cancel_fd = cancel_fd}, Depth::backend);
  if (const auto state = from_object<StatusEvent>(result.object()); state.status == Status::error) {
    throw Error{Code::unavailable, "the environment did not start: " + state.message.value_or("")};
  }
}

void warm_up(const Served& served, int cancel_fd) {
  {
    const ServedEnvironment::Use use{served, [] {}};
    start_backend(*use, cancel_fd);
    call_if_supported(*use, Prepare::about.name, Depth::outermost, cancel_fd);
  }
  ping(served, cancel_fd);
}

}  // namespace envhost::server
