// One look at the workspace: brings the tracked tree up to date, and reports each difference.
#pragma once

#include <atomic>
#include <set>

#include "guest/snapshot/capture_rules.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/record_sender.hpp"
#include "threads/fan_out.hpp"

namespace envhost::guest {

class Look {
 public:
  Look(const CaptureRules& rules, RecordSender& sender, const Call& call)
      : rules_{rules}, sender_{sender}, call_{call} {}

  // Goes only where there are doubts, and leaves those that the next look must share. True if it
  // found a hard link whose other names it has doubted, so that one more look is needed.
  bool run(TrackedFolder& top, Fd top_fd);

 private:
  // A folder to visit. Its node is this task's alone.
  struct Task {
    std::shared_ptr<const Fd> parent_fd;
    TrackedFolder* parent;
    TrackedNode* node;
    std::string name;
    std::string path;
    NodeState state;
    Standing standing;
    bool starts_ignored;
    bool whole;
  };

  // A folder being visited.
  struct Visit {
    TrackedFolder& folder;
    std::shared_ptr<const Fd> fd;
    std::string path;
    Standing standing;
    bool whole;
    bool local = is_local(fd->get());
    Stamper stamper{local};
  };

  void enter(Task& task);
  void visit(Visit here);
  void examine(const Visit& here, const std::string& name, Doubt doubt);
  void examine_file(const Visit& here, const std::string& name, TreeRecord record,
                    const struct stat& status, Doubt doubt);
  void settle(TrackedNode& node, const std::string& path, const NodeState& state);
  void doubt_next_time(TrackedFolder& folder, const std::string& name);
  bool doubt_other_names(TrackedFolder& folder) const;

  const CaptureRules& rules_;
  RecordSender& sender_;
  const Call& call_;
  TaskStack<Task> tasks_;
  std::atomic<std::int64_t> inline_room_{4 * limits::mib};
  std::mutex mutex_;
  std::vector<std::pair<TrackedFolder*, std::string>> next_doubts_;
  std::set<ino_t> newly_linked_;
};

}  // namespace envhost::guest
