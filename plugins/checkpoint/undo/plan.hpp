// Decides what an undo or a restore will do, and refuses one that would not be whole.
#pragma once

#include "history/change_set.hpp"
#include "trees/fork_work.hpp"
#include "trees/ownership.hpp"

namespace envhost::checkpoint {

struct Plan {
  ObjectId target;
  RevertNotes notes{};
  OwnerChanges owners{};
};

// What is to be taken back: a step's changes, or all that has changed since a checkpoint.
class Planner {
 public:
  Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
          const Step& step, bool force);
  Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
          const State& checkpoint, const ObjectId& now, bool force);
  // A merge takes back the way from a fork's files to its base.
  Planner(Transaction& store, const RemoteWorkspace& workspace, const ChangeView& view,
          const std::string& fork, const ForkTrees& trees, bool force);

  // Throws busy and conflict. If the plan has paths to reopen, it is of no use until that is done.
  Plan plan(const ObjectId& now);
  // Takes what has come to light at those paths for what the step left there.
  void note_reopened(const Plan& plan, const ObjectId& now);

 private:
  ObjectId chosen_part_of(const ObjectId& checkpoint, const ObjectId& now);
  void note_owner_changes(const Step& step);
  void find_moved_refs(const State& checkpoint, const ObjectId& now);
  void follow_owners_across_steps(Plan& plan, const ObjectId& now);
  void plan_owners(Plan& plan, const ObjectId& now);
  void check_contents(Plan& plan, const ObjectId& now);
  void check_writers(Plan& plan, const ObjectId& now);
  void check_git_locks(const Plan& plan, const ObjectId& now);
  [[nodiscard]] Error busy(const std::string& cause_and_advice) const;
  void refuse(const Plan& plan) const;

  Transaction& store_;
  const RemoteWorkspace& workspace_;
  const ChangeView& view_;
  RevertOptions options_;
  std::string subject_;
  std::vector<std::pair<ObjectId, ObjectId>> changes_;        // before and after, the newest first
  std::vector<std::pair<ObjectId, ObjectId>> owner_changes_;  // likewise
  std::vector<Conflict> objections_;                          // whatever the present is
};

}  // namespace envhost::checkpoint
