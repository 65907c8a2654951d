// One session's checkpoints of one workspace. Safe from many threads.
#pragma once

#include <envhost/operations/forks.hpp>

#include "history/restorer.hpp"

namespace envhost::checkpoint {

class History {
 public:
  History(const Setup& setup, Settings settings);

  // For a moment that is followed by a change: old checkpoints may be dropped to make room.
  // While `command_mark` then stays open, no host restores.
  void take_before_change(const Call& call, const Occasion& occasion, Fd* command_mark);
  // Likewise, and says what it lacks.
  CreateCheckpoint::Result create(const Call& call, const Occasion& occasion);
  // Records the state only if it is new, and saves what makes the next run quick.
  void mark(const Call& call, std::string_view marker);
  // Records what a change did at once, if the workspace could be lost before the next one.
  void save_if_ephemeral(const Call& call);
  // Finishes a restore that a crash cut short. Cheap when there is none.
  void recover(const Call& call);
  [[nodiscard]] bool needs_recovery() const { return Restorer::was_interrupted(store_.path()); }
  // Whether a sandbox could need seeding. It asks no backend.
  bool may_seed(const Call& call);
  // Restores the latest checkpoint there, if that sandbox is new to this session.
  void seed(const Call& call, const std::string& sandbox);

  ListCheckpoints::Result list(const ListCheckpoints& request, const Call& call);
  DiffCheckpoint::Result diff(const DiffCheckpoint& request, const Call& call);
  ExportCheckpoint::Result send_files(const ExportCheckpoint& request, const Call& call);
  Restored restore(const RestoreCheckpoint& request, const Call& call);
  Restored undo(const Call& call) { return step(Direction::back, call); }
  Restored redo(const Call& call) { return step(Direction::forward, call); }
  // Of a lasting environment, whose store is its alone.
  void erase() const;

 private:
  class Turn;
  enum class Direction : std::uint8_t { back, forward };

  [[nodiscard]] PathFilter filter_for(const CheckpointSelection& request, const Call& call) const;
  [[nodiscard]] Concealment concealment_for(const Call& call, const PathFilter& chosen = {}) const;
  Restored step(Direction direction, const Call& call);
  Record look(Turn& turn);
  Record look_before_restore(Turn& turn);
  Record take_rescue(Turn& turn, std::string summary = {});

  const Setup& setup_;
  std::string workspace_;
  Settings settings_;
  Store store_;
  Recorder recorder_;
  Restorer restorer_;
  std::atomic<bool> workspace_accepted_{false};
  std::atomic<bool> asked_about_sandboxes_{false};
  std::atomic<bool> store_has_sandboxes_{false};
};

}  // namespace envhost::checkpoint
