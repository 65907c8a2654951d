// A program that a plugin runs on the host's machine.
#pragma once

#include <envhost/fd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace envhost::link {

struct ChildSpec {
  std::vector<std::string> argv;  // the first is looked up in PATH unless it has a slash
  // Borrowed descriptors; -1 is /dev/null. The child gets no others.
  int input = -1;
  int output = -1;
  int errors = -1;
  std::string directory{};                                // empty for the host's
  std::optional<std::vector<std::string>> environment{};  // NAME=value; by default the host's
  std::vector<int> more_fds{};  // borrowed too; they become 3, 4 and so on
};

// The child runs in a new session. The destructor kills its group unless wait() saw the child end.
class ChildProcess {
 public:
  // Throws not_found if there is no such program.
  explicit ChildProcess(const ChildSpec& spec);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Returns the exit code, 128+n after signal n. Empty if the deadline or cancellation came first.
  std::optional<int> wait(Deadline deadline, int cancel_fd = -1);

 private:
  pid_t pid_;
  std::optional<int> exit_code_;
};

}  // namespace envhost::link
