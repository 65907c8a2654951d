#include "host/core/worker_pool.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace envhost::host {
namespace {

namespace asio = boost::asio;

// A client that calls in sequence needs three threads: one reads, one runs, one is just finishing.
constexpr std::size_t threads_kept = 3;
constexpr std::chrono::seconds shrink_period{2};

thread_local bool retiring = false;

}  // namespace

class WorkerPool::State {
 public:
  State() {
    const std::lock_guard lock{mutex_};
    add_thread();
  }

  asio::io_context& context() { return context_; }

  void acquire() {
    const std::lock_guard lock{mutex_};
    if (!stopped_ && threads_.size() < leases_ + 2) {
      add_thread();
      plan_shrinking();
    }
    peak_leases_ = std::max(peak_leases_, ++leases_);
  }

  void release() {
    const std::lock_guard lock{mutex_};
    if (--leases_ == 0) {
      idle_.notify_all();
    }
  }

  bool wait_until_idle(Clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    return idle_.wait_until(lock, deadline, [this] { return leases_ == 0; });
  }

  void stop() {
    {
      const std::lock_guard lock{mutex_};
      stopped_ = true;
    }
    context_.stop();
    threads_.clear();
    last_retired_ = {};
  }

 private:
  void add_thread() {
    try {
      std::jthread thread{[this] {
        while (!retiring && context_.run_one() > 0) {
        }
      }};
      const std::thread::id id = thread.get_id();
      threads_.emplace(id, std::move(thread));
    } catch (const std::system_error& error) {
      throw Error{Code::busy, "cannot start another thread (" + error.code().message() +
                                  "); make fewer calls at once"};
    }
  }

  // The timer runs only while there are extra threads, so an idle pool never wakes.
  void plan_shrinking() {
    if (shrinking_planned_ || threads_.size() <= threads_kept) {
      return;
    }
    shrinking_planned_ = true;
    peak_leases_ = leases_;
    timer_.expires_after(shrink_period);
    timer_.async_wait([this](boost::system::error_code /*problem*/) { retire_one(); });
  }

  // Ends the calling thread if the last period did not need it, and then tries another thread.
  void retire_one() {
    std::jthread earlier;  // joined after the lock is released
    const std::lock_guard lock{mutex_};
    if (stopped_) {
      return;
    }
    if (threads_.size() <= std::max(threads_kept, peak_leases_ + 1)) {
      shrinking_planned_ = false;
      plan_shrinking();
      return;
    }
    retiring = true;
    auto own = threads_.extract(std::this_thread::get_id());
    earlier = std::exchange(last_retired_, std::move(own.mapped()));
    asio::post(context_, [this] { retire_one(); });
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  std::size_t leases_ = 0;
  std::size_t peak_leases_ = 0;
  bool shrinking_planned_ = false;
  bool stopped_ = false;
  // After the counters, since destroying it releases the leases of handlers that never ran.
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  asio::steady_timer timer_{context_};
  std::map<std::thread::id, std::jthread> threads_;
  std::jthread last_retired_;
};

WorkerPool::WorkerPool() : state_{std::make_unique<State>()} {}
WorkerPool::~WorkerPool() { stop(); }

asio::io_context& WorkerPool::context() { return state_->context(); }

WorkerPool::Lease WorkerPool::lease() {
  state_->acquire();
  return {state_.get(), [](State* state) { state->release(); }};
}

bool WorkerPool::wait_until_idle(Clock::time_point deadline) {
  return state_->wait_until_idle(deadline);
}

void WorkerPool::stop() { state_->stop(); }

}  // namespace envhost::host
