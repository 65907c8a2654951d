#include "history/timeline.hpp"

#include "history/tree_diff.hpp"
#include "store/commit_format.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t shortest_prefix = 4;
constexpr std::size_t most_changes_shown = 5;

void add_changes(Checkpoint& checkpoint, const TreeDiff& diff) {
  std::vector<FileChange>& changes = checkpoint.changes.emplace();
  std::int64_t& count = checkpoint.change_count.emplace();
  for (const Step& step : diff.steps) {
    if (!step.is_implied && ++count <= std::int64_t{most_changes_shown}) {
      changes.push_back(step.change());
    }
  }
}

Checkpoint describe(ObjectDatabase& objects, const Record& record,
                    const std::optional<Record>& next, const Concealment& concealment) {
  Checkpoint checkpoint{static_cast<const CheckpointMoment&>(record), record.time,
                        record.concurrent};
  checkpoint.summary = concealment.visible_text(std::move(checkpoint.summary));
  try {
    checkpoint.not_captured =
        concealment.visible(read_commit(objects, record.commit_id()).not_captured);
    if (next && next->place == record.place) {
      add_changes(checkpoint,
                  concealment.visible(diff_trees(objects, record.tree_id(), next->tree_id())));
    }
  } catch (const DamagedStore&) {
    // It is listed all the same, and a restore says what is wrong.
  }
  return checkpoint;
}

Record linked(const Log& log, std::int64_t sequence) {
  const std::optional<Record> found =
      log.find([&](const Record& record) { return record.sequence <= sequence; });
  if (!found || found->sequence != sequence) {
    throw Error{Code::not_found,
                "that checkpoint was dropped to keep the store within [checkpoint] max_store_size "
                "and max_checkpoints"};
  }
  return *found;
}

}  // namespace

ListCheckpoints::Result list_checkpoints(Store::Lock& store, const std::string& session,
                                         const ListCheckpoints& request, std::int64_t max_bytes,
                                         const Concealment& concealment) {
  ListCheckpoints::Result result{.store = store.path()};
  std::int64_t to_skip = request.offset;
  std::optional<Record> next;
  store.log().for_each([&](Record& record) {
    if (record.session != session) {
      return true;
    }
    // A marker says nothing when the next checkpoint is of the same state.
    const bool is_redundant = record.is_marker() && next && next->id == record.id;
    if (!is_redundant && --to_skip < 0) {
      result.has_more = std::ssize(result.checkpoints) == request.limit || max_bytes <= 0;
      if (!result.has_more) {
        result.checkpoints.push_back(describe(store.objects(), record, next, concealment));
        max_bytes -= std::ssize(to_text(to_object(result.checkpoints.back())));
      }
    }
    next = std::move(record);
    return !result.has_more;
  });
  return result;
}

void check_has_history(const Log& log, const std::string& session) {
  if (!log.latest()) {
    const std::optional<Record> other = log.find([](const Record&) { return true; });
    throw Error{Code::not_found,
                "there is nothing to undo or redo: the session " + in_quotes(session) +
                    " has no checkpoint of this workspace" +
                    (other ? ", though the session " + in_quotes(other->session) + " has" : "")};
  }
}

Record find_checkpoint(const Log& log, const std::string& session, const std::string& name) {
  std::optional<Record> by_execution;
  std::optional<Record> by_label;
  std::map<std::string, Record> by_id;
  log.for_each([&](Record& record) {
    if (record.session == session && record.execution_id == name && !name.empty()) {
      by_execution = record;  // the oldest stays: the state before any call with that id
    }
    if (!by_label && record.session == session &&
        record.operation == CreateCheckpoint::about.name && record.summary == name &&
        !name.empty()) {
      by_label = record;
    }
    if (record.session == session && name.size() >= shortest_prefix &&
        record.id.starts_with(name)) {
      by_id.try_emplace(record.id, record);
    }
    return by_id.empty() || name.size() < 2 * ObjectId::size;
  });
  if (by_execution || by_label) {
    return by_execution ? *by_execution : *by_label;
  }
  if (by_id.size() > 1) {
    throw Error{Code::ambiguous_match, std::to_string(by_id.size()) + " checkpoints start with " +
                                           in_quotes(name) + "; give more of the id"};
  }
  if (by_id.empty()) {
    throw Error{Code::not_found,
                "the session " + in_quotes(session) + " has no checkpoint " + in_quotes(name) +
                    "; give an execution id or at least 4 characters of an id from "
                    "list_checkpoints or `envhost log`"};
  }
  return by_id.begin()->second;
}

Record undo_target(const Log& log, const Record& present) {
  for (Record at = present; at.links.undo_to;) {
    at = linked(log, *at.links.undo_to);
    if (at.tree != present.tree) {
      return at;
    }
  }
  throw Error{Code::not_found,
              "there is nothing to undo in the session " + in_quotes(present.session)};
}

Record redo_target(const Log& log, const Record& present) {
  for (Record at = present; at.links.redo_to;) {
    at = linked(log, *at.links.redo_to);
    if (at.tree != present.tree) {
      return at;
    }
  }
  throw Error{Code::not_found,
              "there is nothing to redo: nothing was undone, or files have changed since. Every "
              "earlier state is still listed, and can be restored by its id"};
}

}  // namespace envhost::checkpoint
