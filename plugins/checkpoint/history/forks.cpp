#include "history/forks.hpp"

#include "undo/tree_transfer.hpp"

namespace envhost::checkpoint {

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
  return {history.store().path(), history.setup().environment_id, base.id};
}

void adopt_checkpoints(History& history, StoreBase base, const Call& call) {
  const std::unique_ptr<Transaction> store = history.begin(history.workspace_for(call));
  store->share_contents_of(base.store);
  store->write_note("base", to_text(to_object(base)) + '\n', /*sync=*/false);
}

}  // namespace envhost::checkpoint
