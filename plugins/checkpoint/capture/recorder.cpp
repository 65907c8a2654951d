#include "capture/recorder.hpp"

#include "capture/workspace_sync.hpp"
#include "history/change_set.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::checkpoint {
namespace {

// After this many changes the stamps are saved at once, in case the host is killed.
constexpr std::size_t many_changes = 1000;
// A hooked step whose end is never reported must not claim a person's work for ever.
constexpr std::int64_t longest_hooked_ms = 3'600'000;

bool is_quiet(Transaction& store, const ObjectId& from, const ObjectId& to) {
  try {
    return ChangeSet{store, from, to}.empty();
  } catch (const Error& error) {
    if (!is_damage(error)) {
      throw;
    }
    return false;
  }
}

}  // namespace

Record Recorder::new_record() const {
  Record record;
  record.session = setup_.session;
  record.concurrent = facts_.processes_running;
  record.place = facts_.place;
  record.sandbox = facts_.sandbox;
  record.folder = facts_.folder;
  return record;
}

// Runs `work`, which takes whether there is room for new contents. A full disk or a damaged object
// gets it one more try.
template <class Work>
auto Recorder::persistently(Transaction& store, const Work& work) {
  for (bool has_room = true, is_first_try = true;; is_first_try = false) {
    try {
      return work(has_room);
    } catch (...) {
      capturer_.forget();
      const Error error = current_error();
      if (is_first_try && is_no_room(error)) {
        store.make_room();
        has_room = false;
      } else if (is_first_try && is_damage(error)) {
        capturer_.recover_from_damage(store);
      } else {
        throw;
      }
    }
  }
}

Capture Recorder::take(Transaction& store, const RemoteWorkspace& workspace,
                       const ScanOptions& scan, bool has_room) {
  Capture capture = capturer_.capture(store, workspace, scan, has_room);
  facts_ = capture.facts;
  is_ephemeral_ = facts_.ephemeral;
  if (home_.exchange(facts_.sandbox ? Home::sandbox : Home::elsewhere) != Home::sandbox &&
      facts_.sandbox && !store.read_note(sandboxes_note)) {
    store.write_note(sandboxes_note, "", /*sync=*/true);
  }
  return capture;
}

ObjectId Recorder::peek(Transaction& store, const RemoteWorkspace& workspace, bool full_scan) {
  return persistently(store, [&](bool has_room) {
    const ObjectId tree = take(store, workspace, {.full = full_scan}, has_room).tree;
    store.flush();
    return tree;
  });
}

Record Recorder::capture(Transaction& store, const RemoteWorkspace& workspace,
                         const Occasion& occasion) {
  if (const Reversal* reversal = occasion.reversal;
      reversal != nullptr && !facts_.place && !facts_.ephemeral) {
    sync_workspace(store, setup_.workspace, ObjectId::parse(reversal->from),
                   ObjectId::parse(reversal->target));
  }
  Record head = persistently(store, [&](bool has_room) {
    const Capture capture = take(store, workspace, occasion.scan, has_room);
    const std::optional<Record> old_head = store.head(site());
    std::vector<Record> records;
    if (old_head) {
      records = changes_to(store, workspace, *old_head, capture, occasion);
    } else {
      add_change(store, records, capture.tree, {}, workspace.cause());
    }
    store.flush();
    for (Record& record : records) {
      store.append(record, /*sync=*/&record == &records.back());
    }
    return records.empty() ? old_head.value() : records.back();
  });
  std::erase_if(store.state().open_steps, [&](const OpenStep& step) {
    return step.site == site() && step.sequence != occasion.step &&
           (step.kind == StepKind::hooked ? wall_time_ms() - step.started_ms > longest_hooked_ms
                                          : !store.is_held(step.sequence));
  });
  if (capturer_.unsaved_stamps() >= many_changes) {
    capturer_.save_stamps(store);
  }
  return head;
}

std::vector<Claimant> Recorder::claimants(Transaction& store, const Occasion& occasion) {
  std::vector<Claimant> all;
  if (const Reversal* reversal = occasion.reversal) {
    all.push_back({.step = {.sequence = reversal->sequence,
                            .operation = reversal->operation,
                            .summary = reversal->summary},
                   .target = ObjectId::parse(reversal->target)});
  }
  for (OpenStep& step : store.state().open_steps) {
    if (step.sequence == occasion.step && occasion.was_idle && occasion.was_idle()) {
      continue;
    }
    if (step.sequence == occasion.step) {
      for (const ScanWorkspace::Target& target : facts_.targets) {
        step.paths.push_back(target.path);
      }
    }
    if (step.site == site() && step.kind == StepKind::hooked) {
      all.push_back({step, step.sequence == occasion.step || wall_time_ms() < step.sure_until_ms});
      all.back().step.kind = step.paths.empty() ? StepKind::command : StepKind::files;
      all.back().began_ms = step.sequence == occasion.step ? occasion.began_ms : std::nullopt;
    } else if (step.site == site()) {
      all.push_back({step, step.sequence == occasion.step || store.is_held(step.sequence)});
    }
  }
  return all;
}

// The first of the records is `head` itself, until they are returned.
std::vector<Record> Recorder::changes_to(Transaction& store, const RemoteWorkspace& workspace,
                                         const Record& head, const Capture& capture,
                                         const Occasion& occasion) {
  const std::vector<Claimant> owners = claimants(store, occasion);
  std::vector<Share> shares;
  try {
    if (capture.tree != head.tree_id() && !owners.empty()) {
      shares = attribute({store, workspace, facts_.processes_running}, head.tree_id(), capture.tree,
                         owners);
    }
  } catch (const Error& error) {
    if (!is_damage(error)) {
      throw;
    }
    shares = {{{&owners.front()}, owners.size() > 1}};
  }
  // A reversal that found nothing left to do has taken its step back all the same.
  if (occasion.completes && (shares.empty() || shares[0].owners != std::vector{&owners.front()})) {
    shares.insert(shares.begin(), {{&owners.front()}});
  }
  if (capture.tree != head.tree_id() &&
      (shares.empty() || (occasion.completes && shares.size() == 1 && shares[0].edits.empty() &&
                          !shares[0].reowns))) {
    shares.emplace_back();
  }
  std::vector<Record> records{head};
  for (const Share& share : shares) {
    const ObjectId tree = &share == &shares.back()
                              ? capture.tree
                              : edit_tree(store, records.back().tree_id(), share.edits);
    add_change(store, records, tree, share, workspace.cause());
    Change& change = records.back().change.value();
    change.replaced = share.owners.empty() && wire::are_other_folders(head.folder, facts_.folder);
    if (occasion.completes && &share == &shares.front()) {
      change.completes = true;
      change.reverts = occasion.reversal->reverts;
      change.parts = occasion.reversal->parts;
    } else if (occasion.reversal == nullptr && !share.owners.empty() &&
               (!facts_.ephemeral || facts_.processes_running)) {
      // Stores through a mapping raise no event, so the checkpoint may lack the last of them.
      std::vector<std::string> deleted = capture.deleted;
      std::erase_if(deleted, [&](const std::string& path) { return !share.edits.contains(path); });
      for (const auto& [path, writer] :
           workspace.writers_of(deleted, {.deleted = true, .only_mappings = true})) {
        change.lost.push_back(path);
      }
    }
  }
  records.erase(records.begin());
  return records;
}

void Recorder::add_change(Transaction& store, std::vector<Record>& records, const ObjectId& tree,
                          const Share& share, const Call& cause) {
  Record record = new_record();
  record.time = timestamp(wall_time());
  record.tree = tree.hex();
  record.operation = outside_work;
  Change& change = record.change.emplace();
  if (!records.empty()) {
    change.from_id = records.back().id;
    change.from_tree = records.back().tree;
  } else {
    // Forks that begin in the same second with the same files must not share an id, since a merge
    // knows a fork by the id that it began with.
    record.execution_id = random_id();
  }
  for (const Claimant* owner : share.owners) {
    change.steps.push_back(owner->step.sequence);
    record.operation = owner->step.operation;
    record.summary = owner->step.summary;
  }
  if (!share.owners.empty()) {
    record.execution_id = text_at(cause.context.object(), "executionId");
    change.unsure = share.unsure;
    change.contested = share.owners.size() > 1 && share.owners[0]->is_alive &&
                       share.owners[0]->step.kind != StepKind::lingering;
    change.reowns = share.reowns;
    change.quiet = !share.reowns && is_quiet(store, records.back().tree_id(), tree);
  }
  record.id = store.put_commit(record, capturer_.mirror()->not_captured()).hex();
  records.push_back(std::move(record));
}

Record Recorder::log_call(Transaction& store, const Call& call, const Record& head,
                          std::string summary, std::optional<std::int64_t> replaces, bool sync) {
  Record record = new_record();
  record.id = head.id;
  record.tree = head.tree;
  record.time = timestamp(wall_time());
  record.operation = call.operation;
  record.summary = std::move(summary);
  record.execution_id = text_at(call.context.object(), "executionId");
  if (const std::string_view client = text_at(call.context.object(), "client"); !client.empty()) {
    record.client = client;
  }
  record.concurrent = record.concurrent || !store.state().open_steps.empty();
  record.replaces = replaces;
  // The caller of create_checkpoint may know the checkpoint only by this record's execution id.
  store.append(record, sync || call.operation == CreateCheckpoint::about.name);
  setup_.emit(CheckpointMoment::type, to_object(static_cast<CheckpointMoment&>(record)));
  return record;
}

std::optional<Record> Recorder::head_if_in_step(Transaction& store) {
  std::optional<Record> head = capturer_.token(store) ? store.head(site()) : std::nullopt;
  return head && capturer_.mirror()->tree() == head->tree_id() ? std::move(head) : std::nullopt;
}

}  // namespace envhost::checkpoint
