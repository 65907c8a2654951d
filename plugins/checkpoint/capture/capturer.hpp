// Keeps a mirror of the workspace up to date, and stores the contents that are new.
//
// The mirror follows this host's own guest, whatever other hosts have recorded meanwhile. It is
// loaded from the store only at the start, and when a clean-up may have deleted what it names.
#pragma once

#include "capture/file_intake.hpp"
#include "capture/image.hpp"
#include "wire/change_report.hpp"

namespace envhost::checkpoint {

struct ScanOptions {
  bool full = false;
  std::vector<std::string> targets{};
  // Takes the place of the scan. It must answer a request that had the capturer's token.
  const wire::ChangeReport* report = nullptr;
};

struct Capture {
  ObjectId tree;
  ScanWorkspace::Result facts;
  // Up to 1000 deleted files, whose last contents were known by their stamps alone.
  std::vector<std::string> deleted{};
};

// Use it in a transaction, but for progress().
class Capturer {
 public:
  // `image` is null if checkpoints cover only the workspace.
  Capturer(const Setup& setup, const Settings& settings, Image* image)
      : setup_{setup}, settings_{settings}, image_{image} {}

  // The tree counts once the store has been flushed. Call forget() if that does not happen.
  Capture capture(Transaction& store, const RemoteWorkspace& workspace, const ScanOptions& options,
                  bool has_room = true);
  // Tells the next capture what a restore has just written, so that it need not read those files.
  void expect_written(std::unordered_map<std::string, Entry> files) { written_ = std::move(files); }
  // The same for a new copy of those files, of which the guest knows nothing.
  void expect_copy(std::unordered_map<std::string, Entry> files) {
    written_ = std::move(files);
    is_copy_ = true;
  }

  // Null before the first capture.
  [[nodiscard]] const Mirror* mirror() const { return mirror_ ? &*mirror_ : nullptr; }
  // Empty unless the guest's next report would bring the mirror up to date.
  std::optional<std::string> token(Transaction& store);

  // After a failure, the mirror may name objects that never reached the store.
  void forget();
  // Discards the damaged objects, and has every file read again.
  void recover_from_damage(Transaction& store);
  // Call after a clean-up that kept all of the mirror's tree.
  void follow_generation(Transaction& store);
  // Has the files that were left out for lack of room tried again, if there is much more now.
  void retry_if_room(Transaction& store);

  // So that the next run reads no unchanged file. A failure costs only that.
  void save_stamps(Transaction& store);
  [[nodiscard]] std::size_t unsaved_stamps() const { return unsaved_stamps_; }
  [[nodiscard]] std::optional<Progress> progress() const { return progress_.now(); }

 private:
  void load(Transaction& store);
  ScanWorkspace::Result scan(Transaction& store, const RemoteWorkspace& workspace,
                             const ScanOptions& options, std::vector<TreeRecord>& records);
  void take_in(Transaction& store, std::vector<TreeRecord> records, FileIntake& intake,
               const RemoteWorkspace& workspace, Capture& capture);
  [[nodiscard]] std::set<std::string> databases_in(const std::vector<TreeRecord>& records) const;
  bool reads_as_before(const std::string& database);
  std::vector<TreeRecord> check_databases(Transaction& store, const RemoteWorkspace& workspace,
                                          std::set<std::string>& databases, bool is_last_try);
  const std::optional<std::string>& host_folder(const RemoteWorkspace& workspace);

  const Setup& setup_;
  const Settings& settings_;
  Image* image_;
  std::optional<Mirror> mirror_;
  std::string generation_;
  std::optional<std::string> token_;
  std::unordered_map<std::string, Entry> written_;
  bool is_copy_ = false;
  std::map<std::string, std::optional<std::array<Entry, 3>>> last_read_;  // of each database
  std::set<std::string> settled_;      // the databases that this capture has checked
  std::vector<TreeRecord> postponed_;  // reported by the guest, and left to the next capture
  std::optional<std::optional<std::string>> host_folder_;
  std::optional<std::int64_t> room_when_short_;
  std::size_t unsaved_stamps_ = 0;
  IntakeProgress progress_;
};

}  // namespace envhost::checkpoint
