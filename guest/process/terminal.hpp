#pragma once

#include <sys/ioctl.h>
#include <termios.h>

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

// Types into a terminal that collects lines, where Ctrl-D passes on the line so far or, if there is
// none, ends the input.
class Typist {
 public:
  // Such a terminal drops whatever a line has beyond 4095 bytes, so long ones go in pieces.
  std::string keys_for(std::string_view text, int terminal) {
    constexpr std::size_t longest_piece = 4000;
    termios modes{};
    if (::tcgetattr(terminal, &modes) != 0 || (modes.c_lflag & ICANON) == 0) {
      in_line_ = 0;
      return std::string{text};
    }
    std::string keys;
    for (const char key : text) {
      keys += key;
      in_line_ =
          std::string_view{"\n\r\3\4"}.find(key) != std::string_view::npos ? 0 : in_line_ + 1;
      if (in_line_ == longest_piece) {
        keys += control_d;
        in_line_ = 0;
      }
    }
    return keys;
  }

  std::string end_of_input() {
    return std::string(std::exchange(in_line_, 0) > 0 ? 2 : 1, control_d);
  }

 private:
  static constexpr char control_d = 4;
  std::size_t in_line_ = 0;
};

}  // namespace envhost::guest
