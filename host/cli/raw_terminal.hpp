// The user's terminal, while a program in the environment has the use of it.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <envhost/operations/processes.hpp>

namespace envhost::host::cli {

// Sends every key to the environment's terminal, even Ctrl-C. Does nothing if stdin is no terminal.
class RawTerminal {
 public:
  RawTerminal() : is_terminal_{::tcgetattr(STDIN_FILENO, &saved_) == 0} { make_raw(); }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() { restore(); }

  void make_raw() const {
    termios raw = saved_;
    ::cfmakeraw(&raw);
    apply(raw);
  }
  void restore() const { apply(saved_); }

 private:
  void apply(const termios& mode) const {
    if (is_terminal_) {
      ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
  }

  termios saved_{};
  bool is_terminal_;
};

template <class Request>
Request with_terminal_size(Request request) {
  winsize size{};
  const bool known =
      ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  request.rows = known ? std::min<std::int64_t>(size.ws_row, terminal_size.max) : 24;
  request.columns = known ? std::min<std::int64_t>(size.ws_col, terminal_size.max) : 80;
  return request;
}

}  // namespace envhost::host::cli
