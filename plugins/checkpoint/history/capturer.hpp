// Keeps a mirror of the workspace up to date, and stores the contents that are new.
#pragma once

#include "history/mirror.hpp"
#include "history/remote_workspace.hpp"
#include "settings.hpp"
#include "store/store.hpp"

namespace envhost::checkpoint {

struct Looking {
  bool full_scan = false;
  std::vector<std::string> targets{};
};

// What differs from the mirror.
struct Changes {
  std::vector<TreeRecord> records;
  ScanWorkspace::Result facts;
};

// Use it under the store's lock, but for progress().
class Capturer {
 public:
  explicit Capturer(const Settings& settings) : settings_{settings} {}

  // Stores nothing yet. Throws too_large if the changes are over budget.
  Changes look(Store::Lock& store, const RemoteWorkspace& workspace, const Looking& looking);
  // Brings the changes into the mirror, and their contents to the writer.
  void take_in(Changes changes, const RemoteWorkspace& workspace, ObjectWriter& writer);

  Mirror& mirror() { return mirror_.value(); }
  // After a failure, the mirror may name objects that never reached the store.
  void forget();
  // Discards the damaged objects, and has every file read again.
  void recover_from_damage(Store::Lock& store);

  // So that the next run reads no unchanged file. A failure costs only that.
  void save_stamps(Store::Lock& store);
  // Of the contents being read, if any are.
  [[nodiscard]] std::optional<Progress> progress() const;

 private:
  void load(Store::Lock& store);
  std::optional<Changes> scan(const RemoteWorkspace& workspace, const Looking& looking);
  void read_contents(std::vector<TreeRecord>& wanted, const RemoteWorkspace& workspace,
                     ObjectWriter& writer);
  void read_batch(std::span<TreeRecord> batch, const RemoteWorkspace& workspace,
                  ObjectWriter& writer, std::mutex& mirror_mutex);

  const Settings& settings_;
  std::optional<Mirror> mirror_;
  std::optional<std::string> token_;
  bool stamps_unsaved_ = false;
  std::atomic<std::int64_t> bytes_read_{0};
  std::atomic<std::int64_t> bytes_wanted_{0};
};

}  // namespace envhost::checkpoint
