// The store's list of checkpoints: one checksummed line each, for all sessions, oldest first.
#pragma once

#include <envhost/operations/checkpoints.hpp>
#include <functional>

#include "store/disk.hpp"
#include "store/file_version.hpp"
#include "store/object_id.hpp"

namespace envhost::checkpoint {

// Where undo and redo lead from a checkpoint: to the one with that sequence number, or nowhere.
struct Links {
  std::optional<std::int64_t> undo_to;
  std::optional<std::int64_t> redo_to;

  void fields(auto& field) {
    field.optional("undoTo", undo_to);
    field.optional("redoTo", redo_to);
  }
};

// Operations that no caller asked for. Their checkpoints mark where a change ended.
namespace marker {
inline constexpr std::string_view open = "open";
inline constexpr std::string_view close = "close";
inline constexpr std::string_view look = "look";
inline constexpr std::string_view restored = "restored";
}  // namespace marker

struct Record : CheckpointMoment {
  std::int64_t sequence = 0;
  std::string session;
  std::string tree;
  std::string time;
  bool concurrent = false;
  std::optional<std::string> place;  // of the files, if not the host's folder
  std::optional<std::string> sandbox;
  Links links;

  [[nodiscard]] ObjectId commit_id() const { return ObjectId::from_hex(id).value_or(ObjectId{}); }
  [[nodiscard]] ObjectId tree_id() const { return ObjectId::from_hex(tree).value_or(ObjectId{}); }
  [[nodiscard]] bool is_marker() const {
    return operation == marker::open || operation == marker::close || operation == marker::look ||
           operation == marker::restored;
  }

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("session", session);
    field.required("tree", tree);
    field.required("time", time);
    CheckpointMoment::fields(field);
    field.optional("concurrent", concurrent);
    field.optional("place", place);
    field.optional("sandbox", sandbox);
    links.fields(field);
  }
};

// About what one takes in the log.
inline constexpr std::int64_t bytes_per_record = 400;

// Holds no more than the newest record in memory. Use it only under the store's lock.
class Log {
 public:
  Log(fs::path store, std::string session)
      : store_{std::move(store)}, session_{std::move(session)} {}

  // Notices what other hosts have written, and cuts off a record that a crash left unfinished.
  void catch_up();
  // Until the next catch_up, which reads nothing again if nobody has written.
  void close() { file_.reset(); }

  // This session's.
  [[nodiscard]] const std::optional<Record>& latest() const { return latest_; }
  // Of all sessions.
  [[nodiscard]] std::int64_t count() const { return next_sequence_ - first_sequence_; }

  // Numbers it and gives it this session.
  void append(Record& record, bool sync);
  // Goes from the newest to the oldest while `visit` returns true. Damaged lines are passed over.
  void for_each(const std::function<bool(Record&)>& visit) const;
  [[nodiscard]] std::optional<Record> find(const std::function<bool(const Record&)>& wanted) const;
  void drop_before(std::int64_t sequence);

 private:
  struct Version {
    FileVersion file;
    // Two prunings within a tick of the clock can bring back the same inode at the same size.
    std::uint64_t first_checksum = 0;

    bool operator==(const Version&) const = default;
  };

  [[nodiscard]] std::optional<Version> version_on_disk() const;

  fs::path store_;
  std::string session_;
  Fd file_;
  std::optional<Version> known_;  // what the members below were read from
  std::int64_t first_sequence_ = 1;
  std::int64_t next_sequence_ = 1;
  std::optional<Record> latest_;
};

}  // namespace envhost::checkpoint
