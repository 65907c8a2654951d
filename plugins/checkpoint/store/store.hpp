// Where a workspace's history is kept. The rest of the plugin knows the store by this header alone.
//
// Any number of hosts may share a store. All work on it happens in a transaction, which is the sole
// right to it among threads and hosts. Contents that were put count only once they are flushed, and
// a state counts only once a record names it, so a crash at any point leaves the last state whole.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <unordered_map>

#include "store/record.hpp"

namespace envhost::checkpoint {

// The kinds, in an error's details, of a missing or unreadable object and of a full disk.
inline constexpr std::string_view damage_kind = "damaged_store";
inline constexpr std::string_view no_room_kind = "store_full";

inline bool is_damage(const Error& error) { return error.details().kind == damage_kind; }
inline bool is_no_room(const Error& error) { return error.details().kind == no_room_kind; }

// False if `read` meets damage. Any other failure may pass, so it is thrown.
bool survives(const auto& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (!is_damage(error)) {
      throw;
    }
    return false;
  }
}

// A process lingers once it has run for so long that the changes beside it may be anyone's. A
// hooked step is a call of an agent's own tool (history/activity.hpp).
enum class StepKind : std::uint8_t { command, files, process, lingering, hooked };
BOOST_DESCRIBE_ENUM(StepKind, command, files, process, lingering, hooked)

// A call that may still change files. It is alive while a Hold on its sequence number is.
struct OpenStep {
  std::int64_t sequence = 0;
  StepKind kind = StepKind::command;
  std::string site;
  std::string operation;
  std::string summary;
  std::int64_t started_ms = 0;     // since 1970
  std::vector<std::string> paths;  // all that a step of the kind `files` can change
  // These three are of a hooked step.
  std::string client{};
  std::string call{};
  std::int64_t sure_until_ms = 0;

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("kind", kind);
    field.required("site", site);
    field.required("operation", operation);
    field.required("summary", summary);
    field.required("startedMs", started_ms);
    field.required("paths", paths);
    field.optional("client", client);
    field.optional("call", call);
    field.optional("sureUntilMs", sure_until_ms);
  }
};

// What hosts tell each other beside the log. A power cut may lose it, and no file with it.
struct SharedState {
  std::string generation;  // changes whenever contents may have been deleted
  std::int64_t changes = 0;
  std::int64_t outcomes = 0;
  std::vector<OpenStep> open_steps;
  // As of the last clean-up.
  std::int64_t kept_bytes = 0;
  std::int64_t kept_changes = 0;
  std::int64_t kept_records = 0;
  std::int64_t kept_until = 0;  // a sequence number

  void fields(auto& field) {
    field.required("generation", generation);
    field.required("changes", changes);
    field.optional("outcomes", outcomes);
    field.required("openSteps", open_steps);
    field.required("keptBytes", kept_bytes);
    field.required("keptChanges", kept_changes);
    field.required("keptRecords", kept_records);
    field.required("keptUntil", kept_until);
  }
};

// Tells every host that something is alive, until it is destroyed or its process ends.
class Hold {
 public:
  virtual ~Hold() = default;
};

// What is to survive a clean-up.
struct Survivors {
  std::set<std::int64_t> records;
  ObjectIds objects;        // chunks too
  bool is_complete = true;  // false if damage may have hidden some objects, so that all must stay
};

// What each object and chunk takes on disk, in the order of their ids. A long history has hundreds
// of thousands, and a hash table would take twice the memory.
using ObjectSizes = std::vector<std::pair<ObjectId, std::uint32_t>>;

struct ImageFile {
  std::string path;  // where it is likely to be in the image; may be empty
  ObjectId id;
};

// The functions for contents are safe from many threads. Readers throw errors of damage_kind.
class Transaction {
 public:
  virtual ~Transaction() = default;

  // Stores those files of the image, and replaces each id with that of its contents. get() calls it
  // for one file, so a caller who needs many calls it first. It is set where there is an image.
  std::function<void(std::span<ImageFile>)> fetch_from_image;

  virtual ObjectId put(ObjectType type, std::string_view content) = 0;
  virtual bool has(const ObjectId& id) = 0;
  // Checks the content against its id.
  virtual Object get(const ObjectId& id) = 0;
  virtual void put_chunk(const ObjectId& id, std::string_view bytes) = 0;
  virtual bool has_chunk(const ObjectId& id) = 0;
  virtual std::string get_chunk(const ObjectId& id) = 0;
  // Stores a large file by sharing its blocks, and returns its chunks. Empty where that cannot be.
  virtual std::optional<std::vector<ObjectId>> put_clone(int file) = 0;
  // False once a clone has shown that the file system makes none.
  virtual bool may_clone() = 0;
  // The commit for a change record, whose parent is the state before the change.
  virtual ObjectId put_commit(const Record& record, std::vector<NotCaptured> not_captured) = 0;
  virtual std::vector<NotCaptured> not_captured_in(const ObjectId& commit) = 0;
  // Keeps `git gc` from deleting the image's tree, which no commit leads to. A clean-up ends that.
  virtual void set_image_ref(const ObjectId& tree) = 0;
  // On return, all that was put has reached the disk. Without it, that is dropped.
  virtual void flush() = 0;
  // Drops what was put since the last flush, and frees the room that is kept for a full disk.
  virtual void make_room() = 0;

  // These three are in bytes: what contents take, what this transaction has put, and free disk.
  virtual std::int64_t size() = 0;
  virtual std::int64_t added() = 0;
  virtual std::int64_t free_space() = 0;

  // Gives the record its number. With `sync`, it has reached the disk on return.
  virtual void append(Record& record, bool sync) = 0;
  // Goes from the newest record to the oldest while `visit` returns true.
  virtual void for_each_record(const std::function<bool(Record&)>& visit) = 0;
  // The newest record of that site.
  virtual std::optional<Record> head(const std::string& site) = 0;
  virtual std::int64_t next_sequence() = 0;

  std::optional<Record> find_record(const std::function<bool(const Record&)>& wanted) {
    std::optional<Record> found;
    for_each_record([&](Record& record) {
      if (wanted(record)) {
        found = std::move(record);
      }
      return !found;
    });
    return found;
  }

  // Changes to it are saved when the transaction ends, or sooner with save_state().
  virtual SharedState& state() = 0;
  virtual void save_state() = 0;
  virtual std::unique_ptr<Hold> hold(std::int64_t key) = 0;
  virtual bool is_held(std::int64_t key) = 0;

  // Small named files of the plugin's own. One that is written with `sync` survives a power cut.
  virtual std::optional<std::string> read_note(std::string_view name) = 0;
  virtual void write_note(std::string_view name, std::string_view bytes, bool sync) = 0;
  // A power cut may lose or tear what was appended.
  virtual void append_to_note(std::string_view name, std::string_view bytes) = 0;
  virtual void remove_note(std::string_view name) = 0;
  // The path of a new file with those bytes, which lasts as long as the transaction.
  virtual std::string scratch_file(std::string_view bytes) = 0;

  virtual ObjectSizes sizes() = 0;
  virtual void keep_only(const Survivors& survivors) = 0;
  // Reads everything, and discards what is damaged, so that its content is stored again.
  virtual void discard_damaged() = 0;
  virtual bool needs_compacting() = 0;
  virtual void compact() = 0;
  // Shares the contents of another store, at no cost in disk if they are on one file system.
  // Across two, it gets nothing unless it `copies`.
  virtual void share_contents_of(const std::string& store, bool copies) = 0;
};

class Store {
 public:
  virtual ~Store() = default;

  [[nodiscard]] virtual std::string path() const = 0;
  // Needs no transaction, and makes no store.
  [[nodiscard]] virtual bool has_note(std::string_view name) const = 0;
  // Calls `while_waiting` every so often, which may throw to give up.
  virtual std::unique_ptr<Transaction> begin(const std::function<void()>& while_waiting) = 0;
  virtual void erase() = 0;
};

struct StoreOptions {
  std::string path;
  std::string workspace;
  // The folder that holds every workspace's state, if a renamed workspace may look for its store
  // there.
  std::optional<std::string> all_workspaces;
  std::function<void(const std::string&)> warn;
};

// Touches no disk until its first transaction, and holds no descriptor between two.
std::unique_ptr<Store> open_git_store(StoreOptions options);

}  // namespace envhost::checkpoint
