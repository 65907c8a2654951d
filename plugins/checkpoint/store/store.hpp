// One workspace's checkpoints on disk, which any number of hosts may share.
#pragma once

#include <mutex>

#include "store/file_version.hpp"
#include "store/log.hpp"
#include "store/object_database.hpp"

namespace envhost::checkpoint {

// Kept in the lock file, so that one read tells a host what others have done.
struct Ledger {
  std::int64_t bytes = 0;
  bool unfinished = true;  // a write has begun and not ended, so there may be leftovers
};

class Store {
 public:
  // Touches no disk until it is first locked, and holds no descriptor between locks.
  Store(fs::path path, std::string workspace, const std::string& session);

  [[nodiscard]] const fs::path& path() const { return path_; }

  // The sole right to the store, among threads and hosts.
  class Lock {
   public:
    // Calls `while_waiting` every so often, which may throw to give up.
    Lock(Store& store, const std::function<void()>& while_waiting);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    [[nodiscard]] const fs::path& path() const { return store_.path_; }
    Log& log() { return store_.log_; }
    ObjectDatabase& objects() { return objects_; }
    // Call after packs were added or removed.
    void reopen_objects() { objects_ = ObjectDatabase{store_.path_}; }

    // Tells other hosts that a command runs, for as long as the descriptor is open.
    [[nodiscard]] Fd mark_command() const;
    [[nodiscard]] bool no_command_runs() const;

    [[nodiscard]] const Ledger& ledger() const { return ledger_; }
    void set_ledger(const Ledger& ledger);

   private:
    void lock_file(const std::function<void()>& while_waiting);
    void read_ledger();

    Store& store_;
    std::unique_lock<std::timed_mutex> turn_;
    Fd file_;
    ObjectDatabase objects_;
    Ledger ledger_;
  };

 private:
  fs::path path_;
  std::string workspace_;
  std::timed_mutex mutex_;
  std::optional<FileVersion> lock_as_left_;  // by the last turn, when the layout was complete
  Log log_;
};

}  // namespace envhost::checkpoint
