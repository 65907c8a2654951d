// Carries out an undo, a redo, a restore or a merge: whole, or not at all.
//
// It holds one transaction throughout, so other changes wait. If writing fails, what was written is
// rolled back. A journal names the two trees for as long as files are being changed, so that after
// a crash the next call can finish the work. That call changes only the paths that are still as
// they were, so whatever a person did in between stays.
#pragma once

#include "history/history.hpp"
#include "undo/plan.hpp"
#include "wire/merge_fork.hpp"

namespace envhost::checkpoint {

// Safe from many threads.
class Restorer {
 public:
  explicit Restorer(History& history) : history_{history} {}

  Restored undo(const Undo& request, const Call& call);
  Restored redo(const Redo& request, const Call& call);
  Restored restore(const RestoreCheckpoint& request, const Call& call);
  Restored merge(const wire::MergeFork& request, Call call);

  // Gives a sandbox that this session has no record of the files of its latest checkpoint.
  void seed(const Call& call, const std::string& sandbox);
  // Adds to the result that a lost sandbox has been replaced, unless an earlier result has said so.
  void tell_of_replacement(const Call& call, Result& result);

  [[nodiscard]] bool was_interrupted() const;
  void finish_interrupted(const Call& call);

 private:
  struct Work;

  std::unique_ptr<Transaction> begin_alone(const RemoteWorkspace& workspace);
  Restored take_back(const Call& call, const RestoreOptions& options,
                     const std::function<Step(Transaction&, const Asker&)>& choose);
  Restored carry_out(Work& work, Planner& planner);
  Plan plan_and_reopen(Work& work, Planner& planner);
  std::optional<Error> transfer(Transaction& store, const RemoteWorkspace& workspace,
                                const ObjectId& from, const ObjectId& to, bool is_exact = false);
  std::optional<Error> move_on_to(Transaction& store, const RemoteWorkspace& workspace,
                                  const ObjectId& from, const ObjectId& to,
                                  bool may_be_torn = false);

  History& history_;
  std::atomic<bool> has_met_sandbox_{false};
  std::mutex untold_mutex_;
  std::optional<Replacement> untold_;
};

}  // namespace envhost::checkpoint
