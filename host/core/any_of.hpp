// Combines several descriptors into one that is readable while any of them is ready. A call can
// watch only one descriptor for cancellation.
#pragma once

#include <sys/epoll.h>

#include <envhost/fd.hpp>
#include <initializer_list>

namespace envhost::host {

class AnyOf {
 public:
  using Interests = std::initializer_list<std::pair<int, std::uint32_t>>;

  // Borrows the descriptors.
  explicit AnyOf(Interests interests)
      : epoll_{Fd::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance")} {
    for (const auto& [fd, events] : interests) {
      epoll_event interest{.events = events};
      if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &interest) != 0) {
        throw system_failure("cannot watch a descriptor");
      }
    }
  }

  [[nodiscard]] int fd() const { return epoll_.get(); }

 private:
  Fd epoll_;
};

}  // namespace envhost::host
