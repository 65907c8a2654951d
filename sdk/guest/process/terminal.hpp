#pragma once

#include <sys/ioctl.h>

#include <envhost/fd.hpp>

namespace envhost::guest {

inline void set_terminal_size(int fd, std::int64_t rows, std::int64_t columns) {
  const winsize size{.ws_row = static_cast<unsigned short>(rows),
                     .ws_col = static_cast<unsigned short>(columns)};
  if (::ioctl(fd, TIOCSWINSZ, &size) != 0) {
    throw system_failure("cannot size the terminal");
  }
}

// A pseudo-terminal's two ends.
struct Terminal {
  Fd ours;
  Fd theirs;

  static Terminal open(std::int64_t rows, std::int64_t columns) {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    constexpr std::string_view attempt = "cannot open a terminal";
    Terminal terminal{.ours = Fd::checked(::open("/dev/ptmx", flags), attempt)};
    ::unlockpt(terminal.ours.get());
    terminal.theirs = Fd::checked(::ioctl(terminal.ours.get(), TIOCGPTPEER, flags), attempt);
    set_terminal_size(terminal.ours.get(), rows, columns);
    return terminal;
  }
};

}  // namespace envhost::guest
