// Writes the history: contents first, then the log records that make them count.
//
// The states of one set of files form one chain, whichever sessions and hosts work on them. Whoever
// captures a new state records how it came about, for every step that is open in any host. If that
// is several people's work, it becomes several changes, with a made-up state between them.
#pragma once

#include "capture/attribution.hpp"
#include "capture/capturer.hpp"
#include "wire/boot.hpp"

namespace envhost::checkpoint {

// An undo, redo or restore that has just changed files.
struct Reversal {
  std::int64_t sequence = 0;  // of its call
  std::string operation;
  std::string summary;
  std::string site;
  std::string from;
  std::string target;
  std::optional<std::int64_t> reverts;
  std::vector<std::int64_t> parts{};
  std::string boot = wire::boot_id();

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("operation", operation);
    field.required("summary", summary);
    field.required("site", site);
    field.required("from", from);
    field.required("target", target);
    field.optional("reverts", reverts);
    field.optional("parts", parts);
    field.optional("boot", boot);
  }
};

struct Occasion {
  ScanOptions scan{};
  std::optional<std::int64_t> step{};  // the open step that the scan's targets are those of
  const Reversal* reversal = nullptr;
  bool completes = false;  // the reversal has succeeded
  // These two say what `step` cannot have done. The second is asked right after the scan.
  std::optional<std::int64_t> began_ms{};
  std::function<bool()> was_idle{};
};

// Use it in a transaction, unless a function says otherwise.
class Recorder {
 public:
  enum class Home : std::uint8_t { unknown, sandbox, elsewhere };

  // A store has this note once a checkpoint in it may be of a sandbox.
  static constexpr std::string_view sandboxes_note = "sandboxes";

  Recorder(const Setup& setup, const Settings& settings, Image* image)
      : setup_{setup}, capturer_{setup, settings, image} {}

  // Records what has changed, and returns the newest record of these files.
  Record capture(Transaction& store, const RemoteWorkspace& workspace,
                 const Occasion& occasion = {});
  // Stores the present's files, and records nothing.
  ObjectId peek(Transaction& store, const RemoteWorkspace& workspace, bool full_scan = false);
  // Records that a call begins in the state of `head`.
  Record log_call(Transaction& store, const Call& call, const Record& head, std::string summary,
                  std::optional<std::int64_t> replaces = {}, bool sync = false);

  // The newest record of these files, if the guest's next report would lead on from its state.
  std::optional<Record> head_if_in_step(Transaction& store);
  // Takes in a report that had no records.
  void note_facts(const ScanWorkspace::Result& facts) { facts_ = facts; }
  // As of the latest scan.
  [[nodiscard]] const ScanWorkspace::Result& facts() const { return facts_; }
  [[nodiscard]] std::string site() const { return new_record().site(); }
  // Where the latest scan found the files, and whether they die with their container. These two
  // need no transaction.
  [[nodiscard]] bool is_ephemeral() const { return is_ephemeral_; }
  [[nodiscard]] Home home() const { return home_; }
  Capturer& capturer() { return capturer_; }

 private:
  [[nodiscard]] Record new_record() const;
  template <class Work>
  auto persistently(Transaction& store, const Work& work);
  Capture take(Transaction& store, const RemoteWorkspace& workspace, const ScanOptions& scan,
               bool has_room);
  std::vector<Claimant> claimants(Transaction& store, const Occasion& occasion);
  std::vector<Record> changes_to(Transaction& store, const RemoteWorkspace& workspace,
                                 const Record& head, const Capture& capture,
                                 const Occasion& occasion);
  void add_change(Transaction& store, std::vector<Record>& records, const ObjectId& tree,
                  const Share& share, const Call& cause);

  const Setup& setup_;
  Capturer capturer_;
  ScanWorkspace::Result facts_;
  std::atomic<bool> is_ephemeral_{false};
  std::atomic<Home> home_{Home::unknown};
};

}  // namespace envhost::checkpoint
