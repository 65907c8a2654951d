// A semaphore whose wait can be cancelled.
#pragma once

#include <envhost/call.hpp>

namespace envhost::pdf {

class Turns {
 public:
  explicit Turns(std::int64_t count)
      : free_{Fd::checked(
            ::eventfd(static_cast<unsigned>(count), EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE),
            "cannot make an eventfd")} {}

  class Turn {
   public:
    Turn(const Turns& turns, const Call& call, Deadline deadline) : fd_{turns.free_.get()} {
      for (eventfd_t taken = 0; ::eventfd_read(fd_, &taken) != 0;) {
        std::array fds{pollfd{fd_, POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
        if (!poll_until(fds, deadline)) {
          throw Error{Code::busy,
                      "other PDFs are being read; try again, or raise [pdf] concurrency"};
        }
        call.throw_if_cancelled();
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { ::eventfd_write(fd_, 1); }

   private:
    int fd_;
  };

 private:
  Fd free_;
};

}  // namespace envhost::pdf
