// One session's access to a workspace's history, which the parts of the plugin share.
#pragma once

#include <deque>
#include <thread>

#include "capture/recorder.hpp"
#include "history/change_set.hpp"
#include "history/steps.hpp"

namespace envhost::checkpoint {

// Safe from many threads.
class History {
 public:
  History(const Setup& setup, Settings settings);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const Store& store() const { return *store_; }
  [[nodiscard]] bool covers_machine() const { return image_ != nullptr; }
  // Use it in a transaction.
  Recorder& recorder() { return recorder_; }

  [[nodiscard]] RemoteWorkspace workspace_for(const Call& call) const {
    return {*setup_.next, call};
  }
  // While it waits for another call's snapshot, it reports that one's progress.
  std::unique_ptr<Transaction> begin(const RemoteWorkspace& workspace);

  // Runs `read`, and recovers from any damage that it meets.
  auto reading(Transaction& store, const auto& read) {
    try {
      return read();
    } catch (const Error& error) {
      if (is_damage(error)) {
        recorder_.capturer().recover_from_damage(store);
      }
      throw;
    }
  }

  // What a call may see of the paths that it chose. An absolute path may be the host's or, in a
  // container, the one that commands see.
  [[nodiscard]] ChangeView view_for(const Call& call,
                                    std::optional<std::vector<std::string>> paths = {}) const;
  // Marks the call's client as connected. Use it in a transaction.
  void note_client(Transaction& store, const Call& call);
  // Drops old checkpoints if the store is over a cap, and has packs merged after the call. The
  // present must have been captured in this transaction. A failure is only logged.
  void maintain(Transaction& store);
  // Waits for work in the background.
  void finish();
  // Of a lasting environment, whose store is its alone.
  void erase() { store_->erase(); }

 private:
  void compact_later();

  const Setup& setup_;
  std::string workspace_;
  Settings settings_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Image> image_;
  Recorder recorder_;
  std::atomic<bool> workspace_accepted_{false};
  std::deque<std::pair<std::string, std::unique_ptr<Hold>>> clients_;
  std::atomic<bool> is_compacting_{false};
  std::jthread compactor_;
};

}  // namespace envhost::checkpoint
