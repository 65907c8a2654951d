// A shell that keeps its directory, variables and functions from one command to the next.
//
// The shell reads its commands from a pipe, each quoted whole and given to eval, so that no syntax
// error can swallow what follows. It reports each exit code on a separate pipe, so the output needs
// no markers.
#pragma once

#include <map>
#include <memory>
#include <mutex>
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
  // The processes that an ended shell has started live on.
  ~LastingShell();

  // Call this before each run but the first. Returns false if the shell has ended meanwhile.
  bool resume();
  ShellOutcome run(const ExecuteCommand& request, Scope& scope, Sink& sink);

 private:
  void load_input(const ExecuteCommand& request, const Call& call) const;
  std::optional<ShellOutcome> follow(InputFeeder& script, Sink& sink, Deadline deadline,
                                     int cancel_fd);
  void signal_command(int signal, const std::set<pid_t>& spared) const;
  ShellOutcome interrupt(const std::set<pid_t>& spared, InputFeeder& script, Sink& sink);
  void start_discarding();

  Fd script_;
  Fd exit_codes_;
  Fd input_;
  std::unique_ptr<Job> job_;
  std::unique_ptr<OutputPipes> output_;
  Flag stop_discarding_;
  std::thread discarder_;
};

// The lasting shells, by id and user.
class ShellTable {
 public:
  // Commands of one shell id take turns. A shell that has ended is replaced.
  ShellOutcome run(const ExecuteCommand& request, Scope& scope, Sink& sink);

 private:
  struct Slot {
    std::timed_mutex in_use;
    std::unique_ptr<LastingShell> shell;
  };

  std::shared_ptr<Slot> slot_for(const std::string& id, uid_t user);

  std::mutex mutex_;
  std::map<std::pair<std::string, uid_t>, std::shared_ptr<Slot>> slots_;
};

}  // namespace envhost::guest
