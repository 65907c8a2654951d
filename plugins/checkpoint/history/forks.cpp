#include "history/forks.hpp"

#include "undo/tree_transfer.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view base_note = "base";

}  // namespace

ExportCheckpoint::Result export_checkpoint(History& history, const ExportCheckpoint& request,
                                           const Call& call) {
  if (call.output == nullptr) {
    throw Error{Code::invalid_argument, "export_checkpoint needs a stream to send the files to"};
  }
  const ChangeView view = history.view_for(call);
  const std::unique_ptr<Transaction> store = history.begin(history.workspace_for(call));
  const Record target = find_checkpoint(*store, history.setup().session, request.id).record;
  return history.reading(*store, [&]() -> ExportCheckpoint::Result {
    const TreeTransfer transfer{*store, {}, target.tree_id()};
    for (const auto& [path, entry] : transfer.written()) {
      if (entry.chunked && !has_all_chunks(*store, entry)) {
        throw Error{Code::not_found, "that checkpoint's version of " +
                                         in_quotes(view.hiding.visible_text(path)) +
                                         " was dropped to keep the store within [checkpoint] "
                                         "max_store_size; label a checkpoint to keep all of it"};
      }
    }
    transfer.send(call);
    return {target.id, view.hiding.visible(store->not_captured_in(target.commit_id()))};
  });
}

StoreBase share_checkpoints(History& history, const ShareCheckpoints& request, const Call& call) {
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  const Record base = request.id
                          ? find_checkpoint(*store, history.setup().session, *request.id).record
                          : history.recorder().capture(*store, workspace);
  const std::optional<Record> origin = origin_of_fork(*store);
  return {history.store().path(), history.setup().environment_id, base.id,
          origin ? std::optional{origin->id} : std::nullopt};
}

void adopt_checkpoints(History& history, const AdoptCheckpoints& request, const Call& call) {
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  store->share_contents_of(request.store);
  StoreBase base{request.store, request.environment, request.checkpoint};
  store->write_note(base_note, to_text(to_object(base)) + '\n', /*sync=*/false);
  if (const std::optional<ObjectId> tree =
          request.is_copy ? tree_of_commit(*store, request.checkpoint) : std::nullopt) {
    history.recorder().capturer().expect_copy(TreeTransfer{*store, {}, *tree}.written());
    history.recorder().capture(*store, workspace);
  }
}

std::optional<Record> origin_of_fork(Transaction& store) {
  return store.read_note(base_note) ? store.find_record([](const Record& record) {
    return record.change && !record.change->from_id;
  })
                                    : std::nullopt;
}

std::optional<ObjectId> tree_of_commit(Transaction& store, const std::string& commit) {
  if (!store.has(ObjectId::parse(commit))) {
    return {};
  }
  // A commit starts with "tree ID".
  return ObjectId::parse(store.get(ObjectId::parse(commit)).content.substr(5, 2 * ObjectId::size));
}

}  // namespace envhost::checkpoint
