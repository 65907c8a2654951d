// The foreground commands by execution id, for signal_command.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>

namespace envhost::guest {

class RunningCommands {
  struct Command {
    std::string execution_id;
    std::function<void(int)> signal;
  };

 public:
  // Lists a command for as long as it lives.
  class Listing {
   public:
    Listing(RunningCommands& all, std::string execution_id, std::function<void(int)> signal)
        : all_{all} {
      const std::lock_guard lock{all_.mutex_};
      place_ =
          all_.commands_.insert(all_.commands_.end(), {std::move(execution_id), std::move(signal)});
    }
    Listing(const Listing&) = delete;
    Listing& operator=(const Listing&) = delete;
    ~Listing() {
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
