// A confined program that has this process's terminal or standard streams, as if it ran here.
#pragma once

#include "host/cli/invocation.hpp"
#include "host/cli/raw_terminal.hpp"

namespace envhost::host::cli {

class ForegroundProgram {
 public:
  // Starts it. The guest tells `socket` when it stops.
  ForegroundProgram(Invocation& invocation, StartProcess request, const std::string& socket);

  // Passes on input, output, sizes and signals. Ends whatever the program leaves running, and
  // returns its exit code.
  int attend();
  // Stops this process in turn, so that the user's shell sees a stopped job. Returns once it is
  // resumed. Call it from another thread than attend().
  void suspend();

 private:
  // A call that is expected to fail once the program has ended.
  template <class Operation>
  void try_call(Operation request, Source* input = nullptr, int cancel_fd = -1);
  int show_output();

  Invocation& invocation_;
  // With output that is redirected, a terminal would mix errors into it, and change its line ends.
  bool has_terminal_ = ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  std::optional<RawTerminal> terminal_;
  std::string id_;
};

}  // namespace envhost::host::cli
