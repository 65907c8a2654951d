#include "history/recorder.hpp"

#include "history/budget.hpp"
#include "store/commit_format.hpp"
#include "store/layout.hpp"
#include "store/sweep.hpp"
#include "text/timestamp.hpp"

namespace envhost::checkpoint {
namespace {

// After this many changes the stamps are saved at once, in case the host is killed.
constexpr std::size_t many_changes = 1000;

constexpr const char* sandboxes_file = "envhost-sandboxes";

Links links_after(const std::optional<Record>& last, const Record& record) {
  // One session may be used on two sets of files, and undo must not put one in the other's place.
  if (!last || last->place != record.place) {
    return {};
  }
  // A server that keeps writing its log is no new work, or undo would never get past that.
  const bool is_noise = record.concurrent && last->is_marker() && last->operation != marker::close;
  return record.tree == last->tree || is_noise ? last->links : Links{.undo_to = last->sequence};
}

}  // namespace

Record Recorder::take(Store::Lock& store, const RemoteWorkspace& workspace,
                      const Occasion& occasion) {
  try {
    return capture(store, workspace, occasion);
  } catch (...) {
    capturer_.forget();
    throw;
  }
}

Record Recorder::peek(Store::Lock& store, const RemoteWorkspace& workspace) {
  try {
    Changes changes = capturer_.look(store, workspace, {.full_scan = true});
    Record record;
    record.place = changes.facts.place;
    record.sandbox = changes.facts.sandbox;
    Ledger ledger = store.ledger();
    store.set_ledger({ledger.bytes, /*unfinished=*/true});
    ObjectWriter writer{store.objects(), changes.records.size()};
    capturer_.take_in(std::move(changes), workspace, writer);
    record.tree = capturer_.mirror().write(writer).hex();
    ledger.bytes += writer.finish();
    store.reopen_objects();
    store.set_ledger(ledger);
    capturer_.forget();  // the next look starts from the latest checkpoint again
    return record;
  } catch (...) {
    capturer_.forget();
    throw;
  }
}

bool Recorder::has_met_sandboxes(const fs::path& store) {
  return ::access((store / sandboxes_file).c_str(), F_OK) == 0;
}

Record Recorder::capture(Store::Lock& store, const RemoteWorkspace& workspace,
                         const Occasion& occasion) {
  Changes changes = capturer_.look(store, workspace, occasion.looking);
  const std::size_t change_count = changes.records.size();
  const std::optional<Record> last = store.log().latest();
  Record record;
  record.execution_id = workspace.cause().known_context().execution_id;
  record.operation = occasion.operation;
  record.summary = occasion.summary;
  record.time = timestamp(wall_time());
  record.concurrent = occasion.beside_commands || changes.facts.processes_running;
  record.place = changes.facts.place;
  record.sandbox = changes.facts.sandbox;
  if (record.sandbox && !has_met_sandboxes(store.path())) {
    replace_file(store.path(), sandboxes_file, "");
  }
  home_ = record.sandbox ? Home::sandbox : Home::elsewhere;
  is_ephemeral_ = changes.facts.ephemeral;
  if (last) {
    record.id = last->id;
    record.tree = last->tree;
  }

  Ledger ledger = store.ledger();
  Mirror& mirror = capturer_.mirror();
  if (change_count > 0 || !last || mirror.tree() != last->tree_id()) {
    store.set_ledger({ledger.bytes, /*unfinished=*/true});
    ObjectWriter writer{store.objects(), change_count};
    capturer_.take_in(std::move(changes), workspace, writer);
    const ObjectId tree = mirror.write(writer);
    if (!last || tree != last->tree_id() || !store.objects().contains(last->commit_id())) {
      const auto parent = last && store.objects().contains(last->commit_id())
                              ? std::optional{last->commit_id()}
                              : std::nullopt;
      record.tree = tree.hex();
      record.id = write_commit(writer, {tree, parent, mirror.not_captured()}, record).hex();
    }
    ledger.bytes += writer.finish();
    store.reopen_objects();
  }

  const bool is_new_state = !last || record.id != last->id;
  if (is_new_state || !occasion.only_if_changed || record.place != last->place ||
      record.sandbox != last->sandbox) {
    record.links = occasion.links.value_or(links_after(last, record));
    // Losing the record of an unchanged state to a power cut loses no file.
    store.log().append(record, is_new_state || occasion.links.has_value());
    ledger.bytes += bytes_per_record;
    setup_.emit(CheckpointMoment::type, to_object(static_cast<CheckpointMoment&>(record)));
  }
  if (is_new_state) {
    set_branch(store.path(), setup_.session, record.commit_id());
  }
  if (change_count >= many_changes) {
    capturer_.save_stamps(store);
  }
  store.set_ledger(ledger);
  return store.log().latest().value();
}

void Recorder::keep_within_caps(Store::Lock& store) {
  const std::int64_t most_bytes = settings_.max_store_size.bytes;
  if (store.ledger().bytes > most_bytes || store.log().count() > settings_.max_checkpoints) {
    // Well under the caps, so that the next sweep is a long way off.
    if (!sweep(store,
               {.bytes = most_bytes / 3 * 2, .checkpoints = settings_.max_checkpoints * 3 / 4})) {
      capturer_.recover_from_damage(store);
    }
    if (store.ledger().bytes > most_bytes && store.log().count() == 1) {
      throw over_budget(settings_);
    }
  }
}

}  // namespace envhost::checkpoint
