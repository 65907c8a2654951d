// Brings files' contents from the workspace into the store.
//
// Nothing larger than a whole small file or one chunk is ever in memory. For a large file the guest
// is told the chunks of its previous version, and sends only the others. It never names a hash: the
// host hashes what it receives, so a guest cannot claim content that it does not have. Where the
// workspace and the store are on one file system with reflinks, a large file is cloned instead.
#pragma once

#include <mutex>

#include "capture/budget.hpp"
#include "capture/mirror.hpp"
#include "history/remote_workspace.hpp"

namespace envhost::checkpoint {

// Tells any thread how far the reading has come.
class IntakeProgress {
 public:
  static constexpr std::string_view message = "Saving a checkpoint";

  void start(std::int64_t total) {
    done_ = 0;
    total_ = total;
  }
  void add(std::uint64_t bytes) { done_ += static_cast<std::int64_t>(bytes); }
  // Empty while nothing is being read.
  [[nodiscard]] std::optional<Progress> now() const {
    const std::int64_t total = total_;
    return total > 0 ? std::optional{Progress{std::string{message},
                                              std::min<std::int64_t>(done_, total), total}}
                     : std::nullopt;
  }

 private:
  std::atomic<std::int64_t> done_{0};
  std::atomic<std::int64_t> total_{0};
};

class FileIntake {
 public:
  FileIntake(Transaction& store, const RemoteWorkspace& workspace, Mirror& mirror, const Room& room,
             IntakeProgress& progress)
      : store_{store}, workspace_{workspace}, mirror_{mirror}, room_{room}, progress_{progress} {}

  // For a record that has its content with it, or needs none.
  void take(const TreeRecord& record);
  // Fetches those files. `host_folder` is the workspace's folder, if the host has it.
  void fetch(std::vector<TreeRecord> files, const std::optional<std::string>& host_folder);

 private:
  void fetch_small(std::span<const TreeRecord> files);
  void fetch_large(const TreeRecord& file);
  bool clone(const TreeRecord& file, const std::string& host_folder);
  void read(std::span<const TreeRecord> files, Payload payload, const std::vector<ObjectId>& known,
            const std::function<void(const TreeRecord&)>& take_record);
  void set(const TreeRecord& record, const Entry& entry);
  void advance(std::uint64_t bytes);

  Transaction& store_;
  const RemoteWorkspace& workspace_;
  Mirror& mirror_;
  Room room_;
  IntakeProgress& progress_;
  std::mutex mutex_;
  Clock::time_point next_report_{};
  std::vector<TreeRecord> grown_;  // files that had become large by the time that they were read
};

}  // namespace envhost::checkpoint
