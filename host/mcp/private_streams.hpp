// Takes standard input and output away from the rest of the process, so that neither a plugin's
// print nor a child can touch the protocol.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::host::mcp {

// For good: 0 becomes /dev/null, and 1 becomes standard error.
class PrivateStreams {
 public:
  PrivateStreams() {
    const Fd null = Fd::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "cannot open /dev/null");
    ::dup2(null.get(), STDIN_FILENO);
    if (::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
      ::dup2(null.get(), STDOUT_FILENO);
    }
    set_nonblocking(input_.get());
    set_nonblocking(output_.get());
  }
  PrivateStreams(const PrivateStreams&) = delete;
  PrivateStreams& operator=(const PrivateStreams&) = delete;

  // A terminal shares these flags with the shell that started us.
  ~PrivateStreams() { restore_flags(); }
  void restore_flags() const {
    ::fcntl(input_.get(), F_SETFL, input_flags_);
    ::fcntl(output_.get(), F_SETFL, output_flags_);
  }

  // Both are non-blocking.
  [[nodiscard]] const Fd& input() const { return input_; }
  [[nodiscard]] const Fd& output() const { return output_; }

 private:
  static Fd copy_of(int fd) {
    return Fd::checked(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                       "MCP needs standard input and output");
  }

  Fd input_ = copy_of(STDIN_FILENO);
  Fd output_ = copy_of(STDOUT_FILENO);
  int input_flags_ = ::fcntl(STDIN_FILENO, F_GETFL);
  int output_flags_ = ::fcntl(STDOUT_FILENO, F_GETFL);
};

}  // namespace envhost::host::mcp
