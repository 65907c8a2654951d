#include "store/migration.hpp"

#include "store/commits.hpp"
#include "store/layout.hpp"

namespace envhost::checkpoint {
namespace {

constexpr const char* migrated_log = "envhost-log-2";

// Takes the old records, oldest first.
class LogConverter {
 public:
  void add(Record record) {
    Session& session = sessions_[record.session];
    if (session.last && session.last->place == record.place && session.last->tree != record.tree) {
      add_change(session, record);
    }
    write(record);
    session.last = std::move(record);
  }

  std::string text;

 private:
  struct Session {
    std::optional<Record> last;
    std::vector<Record> steps;  // those that changed something
  };

  void write(Record& record) {
    record.sequence = ++sequence_;
    text += log_line(record);
  }

  void add_change(Session& session, const Record& next) {
    const Record& call = *session.last;
    Record record = next;
    Change& change = record.change.emplace(Change{call.id, call.tree});
    if (is_marker(call.operation) || call.operation == CreateCheckpoint::about.name) {
      record.operation = outside_work;
      record.summary = record.execution_id = "";
      write(record);
      return;
    }
    record.operation = call.operation;
    record.summary = call.summary;
    record.execution_id = call.execution_id;
    change.steps = {call.sequence};
    change.completes = next.operation == restored_marker;
    // Without a marker at its end, a step also holds whatever anyone did before the next call.
    change.unsure = !is_marker(next.operation) || next.operation == "open";
    // An undo took back the latest step that began where it led, and a redo the latest such undo.
    const auto step =
        std::find_if(session.steps.rbegin(), session.steps.rend(), [&](const Record& one) {
          return one.tree == next.tree &&
                 (call.operation == Undo::about.name) != takes_back(one.operation);
        });
    if (takes_back(call.operation) && step != session.steps.rend()) {
      change.reverts = step->sequence;
    }
    if (call.operation != Redo::about.name) {
      session.steps.push_back(call);
    }
    write(record);
  }

  std::map<std::string, Session> sessions_;
  std::int64_t sequence_ = 0;
};

}  // namespace

void migrate_from_format_1(const StoreOptions& options, Contents& contents) {
  const fs::path store = options.path;
  contents.pack_loose_objects();
  // The old records have the fields of a call record, and others that are no longer needed.
  std::vector<Record> old;
  Log log{store};
  log.for_each([&](Record& record) {
    old.push_back(std::move(record));
    return true;
  });
  // Each session had a line of commits to itself, from which its branch will now move away.
  reset_refs(store, contents, log);
  LogConverter converter;
  std::for_each(old.rbegin(), old.rend(),
                [&](Record& record) { converter.add(std::move(record)); });
  replace_file(store, migrated_log, converter.text);
  if (const std::optional<std::string> journal = read_file(store / "envhost-restoring")) {
    options.warn("a restore was interrupted before the upgrade; to finish it, restore " +
                 std::string{text_at(parse_object(*journal), "id")});
  }
  for (const char* name : {"envhost-restoring", "envhost-stamps"}) {
    fs::remove(store / name);
  }
  replace_file(store, format_file, std::to_string(format_version) + '\n');
}

void finish_migration(const fs::path& store) {
  if (::rename((store / migrated_log).c_str(), (store / log_file).c_str()) == 0) {
    sync_folder(store);
  } else if (errno != ENOENT && errno != EROFS) {
    throw write_failure();
  }
}

}  // namespace envhost::checkpoint
