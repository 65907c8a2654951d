#include "server/fleet/warm_pool.hpp"

#include "host/core/log.hpp"
#include "server/fleet/readiness.hpp"
#include "threads/fan_out.hpp"

namespace envhost::host::service {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::int64_t most_at_once = 4;
// A refill would compete with the first command of the environment that it replaces.
constexpr milliseconds head_start{50};
// The wait counts against a pod's or sandbox's lifetime.
constexpr seconds longest_wait{3600};
constexpr seconds time_between_age_checks{60};
constexpr seconds shortest_back_off{1};
constexpr seconds longest_back_off{60};

}  // namespace

WarmPool::WarmPool(const Offer& offer, Supply& supply)
    : offer_{offer}, supply_{supply}, figures_{.pipeline = offer.name, .target = offer.warm} {
  try {
    while (std::ssize(workers_) < std::min(offer.warm, most_at_once)) {
      workers_.emplace_back([this] { work(); });
    }
  } catch (...) {
    close();
    throw;
  }
}

void WarmPool::close() {
  closing_.raise();
  supply_.note_change();
  workers_.clear();
  rejected_.insert(rejected_.end(), waiting_.begin(), waiting_.end());
  for_each_in_parallel(rejected_, supply_.discard);
}

void WarmPool::work() {
  Lock lock{supply_.mutex};
  while (!closing_.raised()) {
    const Clock::time_point now = Clock::now();
    if (Served unwanted = pick_unwanted()) {
      supply_.changed.notify_all();
      lock.unlock();
      supply_.discard(std::exchange(unwanted, nullptr));  // its end may call note_change
      lock.lock();
    } else if (may_start()) {
      start_one(lock);
      supply_.changed.notify_all();
    } else {
      supply_.changed.wait_until(lock,
                                 next_start_ > now ? next_start_ : now + time_between_age_checks);
    }
  }
}

// Under the lock.
Served WarmPool::pick_unwanted() {
  Served unwanted;
  const auto lost = std::ranges::find_if(waiting_, &ServedEnvironment::was_ever_lost);
  if (lost != waiting_.end()) {
    rejected_.push_back(*lost);
    waiting_.erase(lost);
    --supply_.held;
  }
  if (!rejected_.empty()) {
    unwanted = std::move(rejected_.back());
    rejected_.pop_back();
    ++figures_.lost;
    // Its successors may die as quickly.
    next_start_ = std::max(next_start_, Clock::now() + shortest_back_off);
  } else if (!waiting_.empty() && supply_.held > supply_.room()) {
    unwanted = std::move(waiting_.back());
    waiting_.pop_back();
    --supply_.held;
  } else if (std::ssize(waiting_) == offer_.warm &&
             waiting_.front()->retire_if_unused_since(Clock::now() - longest_wait)) {
    unwanted = std::move(waiting_.front());
    waiting_.pop_front();
    --supply_.held;
  }
  return unwanted;
}

// Under the lock.
bool WarmPool::may_start() const {
  return std::ssize(waiting_) + figures_.starting < offer_.warm && supply_.held < supply_.room() &&
         (is_proven_ || figures_.starting == 0) && Clock::now() >= next_start_;
}

void WarmPool::start_one(Lock& lock) {
  ++figures_.starting;
  ++supply_.held;
  lock.unlock();
  try {
    Served served = supply_.make(offer_, closing_.fd());
    lock.lock();
    waiting_.push_back(std::move(served));
    is_proven_ = true;
    if (std::exchange(back_off_, {}) != seconds{0}) {
      log(LogLevel::info, "the warm pool fills again", {{"pipeline", offer_.name}});
    }
  } catch (...) {
    if (!lock) {
      lock.lock();
    }
    --supply_.held;
    if (!closing_.raised()) {
      note_failure(current_error());
    }
  }
  --figures_.starting;
}

// Under the lock.
void WarmPool::note_failure(const Error& error) {
  if (back_off_ == seconds{0}) {
    log(LogLevel::warning,
        std::string{"cannot fill the warm pool, and will keep trying: "} + error.what(),
        {{"pipeline", offer_.name}});
  }
  ++figures_.failures;
  is_proven_ = false;
  back_off_ = std::clamp(2 * back_off_, shortest_back_off, longest_back_off);
  next_start_ = Clock::now() + back_off_;
}

Served WarmPool::pop() {
  const Lock lock{supply_.mutex};
  if (waiting_.empty()) {
    return nullptr;
  }
  if (std::ssize(waiting_) == offer_.warm) {
    next_start_ = std::max(next_start_, Clock::now() + head_start);
  }
  Served served = std::move(waiting_.front());
  waiting_.pop_front();
  --supply_.held;
  supply_.changed.notify_all();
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
      require_answer(served);
      taken.push_back(served);
    } catch (...) {
      const Lock lock{supply_.mutex};
      rejected_.push_back(std::move(served));
      supply_.changed.notify_all();
      // It was silent, and the others may keep the client waiting just as long.
      if (current_error().code() == Code::cancelled) {
        break;
      }
    }
  }
  const Lock lock{supply_.mutex};
  figures_.hits += std::ssize(taken);
  figures_.misses += count - std::ssize(taken);
  return taken;
}

Metrics::Pool WarmPool::figures() const {
  const Lock lock{supply_.mutex};
  Metrics::Pool figures = figures_;
  figures.ready = std::ssize(waiting_);
  return figures;
}

}  // namespace envhost::host::service
