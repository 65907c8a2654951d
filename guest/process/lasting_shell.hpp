// A shell that keeps its directory, variables and functions from one command to the next.
//
// It reads its commands from a pipe, each quoted whole and given to eval, so that no syntax error
// can swallow what follows. It reports each exit code on a pipe of its own, so nothing has to be
// fished out of the output.
#pragma once

#include <memory>
#include <thread>

#include "guest/process/job.hpp"
#include "guest/process/pipes.hpp"

namespace envhost::guest {

struct ShellOutcome {
  Exit exit;
  bool shell_ended = false;
};

class LastingShell : public Counted<LastingShell> {
 public:
  explicit LastingShell(const Scope& scope);
  // What an ended shell has started lives on.
  ~LastingShell();

  // Call before each run but the first. False if the shell has ended meanwhile.
  bool wake();
  ShellOutcome run(const ExecuteCommand& request, Scope& scope, Sink& sink);

 private:
  void load_input(const ExecuteCommand& request, const Call& call) const;
  std::optional<ShellOutcome> follow(InputFeeder& script, Sink& sink, Deadline deadline,
                                     int cancel_fd);
  void signal_command(int signal, const std::set<pid_t>& spared) const;
  ShellOutcome interrupt(const std::set<pid_t>& spared, InputFeeder& script, Sink& sink);
  void rest();

  Fd script_;
  Fd exit_codes_;
  Fd input_;
  std::unique_ptr<Job> job_;
  std::unique_ptr<OutputPipes> output_;
  Flag wanted_;
  std::thread resting_;
};

}  // namespace envhost::guest
