// One command and everything that it starts, under a keeper of its own.
#pragma once

#include <unistd.h>

#include <atomic>
#include <envhost/operations/commands.hpp>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "guest/accounts.hpp"
#include "guest/process/keeper.hpp"

namespace envhost::guest {

struct Scope;

// The exact program, arguments and environment that a call's command line stands for.
struct Launch {
  std::vector<std::string> argv;
  std::string environment;  // zero-terminated NAME=value strings
  std::string directory;
  User user;
  std::vector<int> fds;  // borrowed: the standard three, then any extra ones
  std::int64_t memory_bytes = 0;
  std::int64_t max_processes = 0;
  std::int64_t timeout_ms = 0;
  bool terminal = false;
  bool background = false;
  bool timeout_covers_descendants = false;  // it also kills what the command leaves running
};

// Throws unless the line has exactly one of command and argv, and only what execve can pass.
void check_command_line(const CommandLine& line);

// The caller fills in the descriptors, the timeout and the other flags.
Launch plan_launch(const CommandLine& line, const Scope& scope, bool has_terminal = false);

// The absolute path of the folder that the command line asks for.
std::string directory_for(const CommandLine& line, const Scope& scope);

// Throws if the environment has no shell.
const std::string& shell_for(const Scope& scope);

// Returns the first file of that name, in a PATH's absolute folders, that allows `access`. Returns
// an empty string if there is none.
inline std::string find_program(const std::string& name, const std::string& search_path,
                                int access = X_OK) {
  if (name.find('/') != std::string::npos) {
    return ::access(name.c_str(), access) == 0 ? name : std::string{};
  }
  const std::string folders = search_path + ':';
  for (std::size_t at = 0, end = 0; (end = folders.find(':', at)) != std::string::npos;
       at = end + 1) {
    std::string candidate = folders.substr(at, end - at) + '/' + name;
    if (folders[at] == '/' && ::access(candidate.c_str(), access) == 0) {
      return candidate;
    }
  }
  return {};
}

// A base that keeps count of the living objects of `Derived`.
template <class Derived>
class Counted {
 public:
  static int count() { return living; }

 private:
  friend Derived;
  Counted() { ++living; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --living; }

  static inline std::atomic<int> living{0};
};

struct Exit {
  int code = 0;
  bool timed_out = false;
  std::string exec_error{};  // why the program could not be run, worded as a shell would
};

// Only one thread may call update(). Any thread may signal or kill the job.
class Job : public Counted<Job> {
 public:
  Job(KeeperPool& pool, const Launch& launch);
  // Kills whatever is left.
  ~Job();

  // Readable when the keeper has sent a report.
  [[nodiscard]] int report_fd() const { return keeper_.socket.get(); }
  // Waits for one report from the keeper. Throws if the command could not be started at all.
  void update();

  // Known for a background launch only, after the first update.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }
  // Whether the command and all of its descendants have ended.
  [[nodiscard]] bool is_over() const { return over_; }

  [[nodiscard]] std::vector<pid_t> processes(const std::set<pid_t>& spared = {}) const;
  void signal(int signal) const;
  // Does not wait: a later update() finds the job over.
  void kill() const;
  void kill_and_wait();

 private:
  KeeperPool& pool_;
  Keeper keeper_;
  std::string program_;
  std::string directory_;
  pid_t pid_ = 0;
  std::optional<Exit> exit_;
  bool over_ = false;
  mutable std::atomic<bool> keeper_ending_{false};
};

// The foreground commands by execution id, for signal_command.
class RunningCommands {
  struct Command {
    std::string execution_id;
    std::function<void(int)> signal;
  };

 public:
  // Keeps a command registered for as long as the Registration lives.
  class Registration {
   public:
    Registration(RunningCommands& all, std::string execution_id, std::function<void(int)> signal)
        : all_{all} {
      const std::lock_guard lock{all_.mutex_};
      place_ =
          all_.commands_.insert(all_.commands_.end(), {std::move(execution_id), std::move(signal)});
    }
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration() {
      const std::lock_guard lock{all_.mutex_};
      all_.commands_.erase(place_);
    }

   private:
    RunningCommands& all_;
    std::list<Command>::iterator place_;
  };

  // False if no command has that id.
  bool signal(const std::string& execution_id, int signal) {
    const std::lock_guard lock{mutex_};
    bool found = false;
    for (const Command& command : commands_) {
      if (command.execution_id == execution_id) {
        command.signal(signal);
        found = true;
      }
    }
    return found;
  }

 private:
  std::mutex mutex_;
  std::list<Command> commands_;
};

}  // namespace envhost::guest
