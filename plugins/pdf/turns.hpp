// A semaphore whose wait can be cancelled.
#pragma once

#include <envhost/call.hpp>
#include <memory>
#include <mutex>

namespace envhost::pdf {

class Turns {
 public:
  explicit Turns(std::int64_t count) : count_{static_cast<unsigned>(count)} {}

  class Turn {
   public:
    Turn(Turns& turns, const Call& call, Deadline deadline) : free_{turns.semaphore()} {
      for (eventfd_t taken = 0; ::eventfd_read(free_->get(), &taken) != 0;) {
        std::array fds{pollfd{free_->get(), POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
        if (!poll_until(fds, deadline)) {
          throw Error{Code::busy,
                      "other PDFs are being read; try again, or raise [pdf] concurrency"};
        }
        call.throw_if_cancelled();
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { ::eventfd_write(free_->get(), 1); }

   private:
    std::shared_ptr<Fd> free_;
  };

 private:
  // It exists only while a turn is held or awaited, so an idle environment holds no descriptor.
  std::shared_ptr<Fd> semaphore() {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Fd> shared = semaphore_.lock();
    if (!shared) {
      shared = std::make_shared<Fd>(Fd::checked(
          ::eventfd(count_, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE), "cannot make an eventfd"));
      semaphore_ = shared;
    }
    return shared;
  }

  unsigned count_;
  std::mutex mutex_;
  std::weak_ptr<Fd> semaphore_;
};

}  // namespace envhost::pdf
