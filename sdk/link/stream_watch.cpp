#include "link/stream_watch.hpp"

#include <sys/epoll.h>

#include <condition_variable>
#include <envhost/fd.hpp>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <unordered_map>

namespace envhost::link {
namespace {

constexpr int extra_thread_idle_ms = 10'000;

}  // namespace

// The thread that gets an event also handles it, after making sure that another thread is waiting.
class StreamWatch::Shared {
 public:
  static std::shared_ptr<Shared> get() {
    struct Current {
      std::mutex mutex;
      std::weak_ptr<Shared> watch;
    };
    // Never destroyed, since a thread may still connect while the process exits.
    static Current& current = *new Current;
    const std::lock_guard lock{current.mutex};
    std::shared_ptr<Shared> watch = current.watch.lock();
    if (!watch) {
      watch = std::make_shared<Shared>();
      current.watch = watch;
    }
    return watch;
  }

  Shared() {
    epoll_event always{.events = EPOLLIN, .data = {.u64 = 0}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, end_.fd(), &always) != 0) {
      throw system_failure("cannot watch the guest stream");
    }
    const std::lock_guard lock{mutex_};
    add_thread();
  }

  ~Shared() {
    std::unique_lock lock{mutex_};
    ended_ = true;
    lock.unlock();
    end_.raise();
    threads_.clear();
    retired_.clear();
  }

  [[nodiscard]] int epoll_fd() const { return epoll_.get(); }

  std::uint64_t add(StreamWatch& stream) {
    const std::lock_guard lock{mutex_};
    streams_.emplace(++last_id_, &stream);
    return last_id_;
  }

  void remove(const StreamWatch& stream) {
    std::unique_lock lock{mutex_};
    streams_.erase(stream.id_);
    handled_.wait(lock, [&] { return stream.running_ == 0; });
  }

 private:
  using Threads = std::list<std::jthread>;

  void add_thread() {
    Threads added(1);
    added.front() = std::jthread{[this, self = added.begin()] { work(self); }};
    threads_.splice(threads_.end(), added);
    ++waiting_;
  }

  void work(Threads::iterator self) {
    Threads earlier;  // joined after the lock is released
    std::unique_lock lock{mutex_};
    while (!ended_) {
      const int timeout = waiting_ > 1 ? extra_thread_idle_ms : -1;
      lock.unlock();
      epoll_event ready{};
      const int count = ::epoll_wait(epoll_.get(), &ready, 1, timeout);
      lock.lock();
      if (count > 0) {
        handle(ready.data.u64, lock);
      } else if (count == 0 && waiting_ > 1 && !ended_) {
        --waiting_;
        earlier.swap(retired_);
        retired_.splice(retired_.end(), threads_, self);
        return;
      }
    }
  }

  void handle(std::uint64_t id, std::unique_lock<std::mutex>& lock) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) {
      return;
    }
    StreamWatch& stream = *found->second;
    try {
      if (--waiting_ == 0) {
        add_thread();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): others wait their turn
    }
    ++stream.running_;
    lock.unlock();
    stream.on_ready_();
    lock.lock();
    --stream.running_;
    ++waiting_;
    handled_.notify_all();
  }

  Fd epoll_ = Fd::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance");
  Flag end_;
  std::mutex mutex_;
  std::condition_variable handled_;
  std::unordered_map<std::uint64_t, StreamWatch*> streams_;
  std::uint64_t last_id_ = 0;
  int waiting_ = 0;  // threads that are in no handler
  bool ended_ = false;
  Threads threads_;
  Threads retired_;  // the last thread that exited, until another joins it
};

StreamWatch::StreamWatch(int fd, std::function<void()> on_ready)
    : shared_{Shared::get()}, fd_{fd}, on_ready_{std::move(on_ready)} {
  // Events carry the id 0, which no watch has, until arm() or disarm() is called.
  if (!control(EPOLL_CTL_ADD, 0)) {
    throw system_failure("cannot watch the guest stream");
  }
  id_ = shared_->add(*this);
}

StreamWatch::~StreamWatch() {
  shared_->remove(*this);
  std::ignore = control(EPOLL_CTL_DEL, 0);
}

void StreamWatch::arm() const { std::ignore = control(EPOLL_CTL_MOD, EPOLLIN); }

void StreamWatch::disarm() const { std::ignore = control(EPOLL_CTL_MOD, 0); }

bool StreamWatch::control(int operation, std::uint32_t events) const {
  epoll_event interest{.events = events | EPOLLONESHOT, .data = {.u64 = id_}};
  return ::epoll_ctl(shared_->epoll_fd(), operation, fd_, &interest) == 0;
}

}  // namespace envhost::link
