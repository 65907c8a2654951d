// One scan of the workspace: brings the tracked tree up to date, and reports each difference.
//
// The scan goes only where entries are marked dirty, so its cost follows the changes and not the
// size of the tree. Folders are tasks that any thread may take, and a task owns its folder's node.
// A file is reported if its stamp differs or cannot be trusted. A small one is read at once, and is
// reported as unchanged if its bytes are as before, so that a mere touch makes no step.
#pragma once

#include <atomic>
#include <set>
#include <unordered_map>

#include "guest/snapshot/capture_rules.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/git_indexes.hpp"
#include "guest/snapshot/machine.hpp"
#include "guest/snapshot/metadata.hpp"
#include "guest/snapshot/outer_git.hpp"
#include "guest/snapshot/record_sender.hpp"
#include "threads/fan_out.hpp"

namespace envhost::guest {

struct ScanSetting {
  const std::string& workspace;
  const CaptureRules& rules;
  const IgnoreRules& outer_ignores;
  const std::optional<OuterGit>& worktree;
  // The stamps of the files that apply_to_workspace has written since the last scan.
  const std::unordered_map<std::string, std::uint64_t>& written;
  RecordSender& sender;
  const Call& call;
  const Machine* machine = nullptr;  // null if the scan covers only the workspace
  // Whether to report only what is of the image, and then also what lies in pristine folders.
  bool lists_image = false;
  // The rest is for a scan of only the workspace.
  Owner top_owner{};
  Owner restorer{};
  bool knows_attributes = false;  // of the files whose stamps are as the tracked tree has them
};

class Scan {
 public:
  explicit Scan(const ScanSetting& setting) : setting_{setting} {}

  // A mark stays if the next scan needs it too. True if one more scan is needed, for the other
  // names of a hard link or for a cache that git has come to track.
  bool run(TrackedFolder& top, Fd top_fd);

 private:
  // A folder to visit.
  struct Task {
    std::shared_ptr<const Fd> parent_fd;
    TrackedFolder* parent;
    TrackedNode* node;
    std::string name;
    std::string path;
    NodeState state;
    Inherited inherited;
    bool whole;
    Owner owner;
  };

  // A folder being visited.
  struct Visit {
    TrackedFolder& folder;
    std::shared_ptr<const Fd> fd;
    std::string path;
    Inherited inherited;
    bool whole;
    Owner owner;
    bool local = is_local(fd->get());
    Stamper stamper{local};
  };

  [[nodiscard]] std::string real_name(const std::string& path, const std::string& name) const;
  [[nodiscard]] std::string absolute_path(const std::string& path) const;
  bool is_more_than_cache(TrackedNode& node, const std::string& path);
  NodeState judge(const Visit& here, TrackedNode& node, const std::string& path,
                  const struct stat& status, Inherited& inherited);
  void enter(Task& task);
  void visit(Visit here);
  void visit_all(const Visit& here, const std::map<std::string, Dirty>& dirty);
  void examine(const Visit& here, const std::string& name, Dirty level);
  [[nodiscard]] std::shared_ptr<const PathMetadata> metadata_of(const Visit& here,
                                                                const TrackedNode& node,
                                                                const std::string& name,
                                                                const struct stat& status,
                                                                Dirty level) const;
  bool stays_pristine(const Visit& here, const std::string& name, const std::string& path);
  [[nodiscard]] bool is_image_file(const Visit& here, const std::string& path,
                                   const struct stat& status) const;
  void report_image_file(const Visit& here, const std::string& name, TreeRecord record,
                         const struct stat& status);
  void examine_file(const Visit& here, const std::string& name, TreeRecord record,
                    const struct stat& status, Dirty level);
  void examine_engine_file(const Visit& here, const std::string& name, TreeRecord record,
                           const struct stat& status);
  void examine_excluded_folder(const Visit& here, const std::string& name, const std::string& path);
  void report_file(TrackedNode& node, TreeRecord& record);
  void report(TrackedNode& node, const std::string& path, const NodeState& state,
              std::uint64_t fingerprint = 0);
  void mark_for_next_scan(TrackedFolder& folder, const std::string& name);
  bool mark_other_names(TrackedFolder& folder) const;
  bool uncover_names_in_image(const TrackedFolder& top);
  bool mark_tracked_caches(TrackedFolder& folder, const std::string& path);

  const ScanSetting& setting_;
  bool is_workspace_on_root_ =
      setting_.machine != nullptr && setting_.machine->is_on_root(setting_.workspace);
  TaskStack<Task> tasks_;
  std::atomic<std::int64_t> inline_room_{4 * limits::mib};
  std::mutex mutex_;
  std::vector<std::pair<TrackedFolder*, std::string>> next_marks_;
  std::set<ino_t> newly_linked_;
  std::map<ino_t, std::int64_t> names_on_fuse_root_;  // how many each of those files has
  GitIndexes indexes_;
  std::atomic<bool> has_seen_index_{false};
};

}  // namespace envhost::guest
