// Remembers an environment's connections, and which step each belongs to.
#pragma once

#include <atomic>
#include <deque>
#include <envhost/operations/network.hpp>
#include <envhost/plugin.hpp>
#include <list>
#include <mutex>
#include <set>

namespace envhost::network {

// Safe from many threads.
class Journal {
 public:
  explicit Journal(const Setup& setup) : setup_{setup} {}

  // A connection belongs to the newest command that is running, or else to the one started last.
  class Step {
   public:
    Step(Journal& journal, std::string execution_id);
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step();

    // What a model should know of the failures during this step, or before it and not yet told.
    [[nodiscard]] std::string note() const { return journal_.note_since(start_); }
    // The first few places that it has connected to.
    [[nodiscard]] std::vector<NetworkConnection> connections() const;

   private:
    Journal& journal_;
    std::list<std::string>::iterator place_;
    std::int64_t start_;
    std::int64_t added_at_start_;
  };

  // Stops the warnings, which would garble a full-screen program. Its front end lists them later.
  void keep_quiet() { is_quiet_ = true; }
  [[nodiscard]] bool is_quiet() const { return is_quiet_; }
  // Fills in the connection's step.
  void add(NetworkConnection connection);
  std::string note_since(std::int64_t start);
  ListConnections::Result list(const ListConnections& request, const Call& call);
  // The rules that would have allowed all that was allowed.
  [[nodiscard]] std::set<std::string> sufficient_rules() const;

 private:
  struct Entry {
    NetworkConnection connection;
    std::int64_t failed_at = 0;  // as `failures_` stood at its last failure
    std::int64_t added_at = 0;   // as `added_` stood at its last connection
  };

  const Setup& setup_;
  std::atomic<bool> is_quiet_ = false;
  mutable std::mutex mutex_;
  std::list<std::string> running_;
  std::string last_started_;
  std::deque<Entry> entries_;
  std::int64_t dropped_ = 0;
  std::int64_t added_ = 0;
  std::int64_t failures_ = 0;
  std::int64_t told_ = 0;
  std::set<std::string> used_;
  std::vector<std::weak_ptr<Flag>> waiters_;
};

}  // namespace envhost::network
