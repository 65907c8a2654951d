// One command and everything that it starts, under a keeper of its own.
#pragma once

#include <atomic>

#include "guest/process/counted.hpp"
#include "guest/process/keeper_pool.hpp"
#include "guest/process/launch.hpp"

namespace envhost::guest {

struct Exit {
  int code = 0;
  bool timed_out = false;
  std::string complaint{};  // why its program could not be run, worded as a shell would
};

// One thread follows it; any may signal or kill it.
class Job : public Counted<Job> {
 public:
  Job(KeeperPool& pool, const Launch& launch);
  // Kills whatever is left.
  ~Job();

  // Readable when update() has news.
  [[nodiscard]] int news_fd() const { return keeper_.socket.get(); }
  // Waits for one piece of news. Throws if the command could not be started at all.
  void update();

  // Known for a background launch only, after the first update.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }
  // No process of it is left.
  [[nodiscard]] bool is_over() const { return over_; }

  [[nodiscard]] std::vector<pid_t> processes(const std::set<pid_t>& spared = {}) const;
  void signal(int signal) const;
  // The news that it is over follows.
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
  mutable std::atomic<bool> keeper_spent_{false};
};

}  // namespace envhost::guest
