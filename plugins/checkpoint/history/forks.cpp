#include "history/forks.hpp"

#include "undo/tree_transfer.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view base_note = "base";

std::unique_ptr<Store> store_in(const std::string& folder) {
  return open_git_store({.path = folder, .warn = [](const std::string& /*message*/) {}});
}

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
    transfer.require_contents(view.hiding);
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
  store->share_contents_of(request.store, /*copies=*/false);
  StoreBase base{request.store, request.environment, request.checkpoint};
  store->write_note(base_note, to_text(to_object(base)) + '\n', /*sync=*/false);
  if (const std::optional<ObjectId> tree = request.is_copy && !history.covers_machine()
                                               ? tree_of_commit(*store, request.checkpoint)
                                               : std::nullopt) {
    history.recorder().capturer().expect_copy(TreeTransfer{*store, {}, *tree}.written());
    history.recorder().capture(*store, workspace);
  }
}

wire::SaveMachine::Result save_machine(History& history, const wire::SaveMachine& request,
                                       const Call& call) {
  const ChangeView view = history.view_for(call);
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  const Record state = request.id
                           ? find_checkpoint(*store, history.setup().session, *request.id).record
                           : history.recorder().capture(*store, workspace);
  if (!entry_at(*store, state.tree_id(), machine_folder).is_folder()) {
    return {};
  }
  // The source's store is held meanwhile, so that no pack goes while they are being linked.
  const std::unique_ptr<Store> saved = store_in(request.folder);
  const std::unique_ptr<Transaction> copy = saved->begin([] {});
  copy->share_contents_of(history.store().path(), /*copies=*/true);
  copy->write_note(Image::note, store->read_note(Image::note).value_or(""), /*sync=*/true);
  StoreBase base{history.store().path(), history.setup().environment_id, state.id};
  copy->write_note(base_note, to_text(to_object(base)) + '\n', /*sync=*/true);
  const auto is_missed = [](const auto& path) {
    return !is_in_machine(path.first) && path.second != SkipReason::special &&
           path.second != SkipReason::cache;
  };
  return {CreateCheckpoint::Result{state.id,
                                   view.hiding.visible(store->not_captured_in(state.commit_id()))},
          !request.id && std::ranges::none_of(history.recorder().capturer().mirror()->uncaptured(),
                                              is_missed)};
}

void load_machine(History& history, const wire::LoadMachine& request, const Call& call) {
  if (!history.covers_machine()) {
    throw Error{Code::unsupported,
                "that state is of a whole machine, and this pipeline's "
                "checkpoints now cover only the workspace; remove [checkpoint] scope"};
  }
  const RemoteWorkspace workspace = history.workspace_for(call);
  const std::unique_ptr<Transaction> store = history.begin(workspace);
  store->share_contents_of(request.folder, /*copies=*/true);
  for (const std::string_view name : {Image::note, base_note}) {
    store->write_note(name, store_in(request.folder)->begin([] {})->read_note(name).value_or(""),
                      /*sync=*/name == Image::note);
  }
  const std::string image = Image::id_in(*store);
  const auto base = from_object<StoreBase>(parse_object(store->read_note(base_note).value_or("")));
  const ObjectId wanted = tree_of_commit(*store, base.checkpoint).value();
  Recorder& recorder = history.recorder();
  const ObjectId fresh = recorder.peek(*store, workspace);
  if (Image::id_in(*store) != image) {
    throw Error{Code::conflict,
                "the image's name leads to another image than the source's; name it by its digest"};
  }
  const TreeTransfer transfer{
      *store, fresh, request.keeps_workspace ? with_machine_of(*store, fresh, wanted) : wanted,
      /*is_exact=*/true};
  transfer.require_contents(history.view_for(call).hiding);
  recorder.capturer().expect_written(transfer.written());
  if (const ApplyToWorkspace::Result outcome = transfer.apply(workspace); outcome.failures > 0) {
    throw Error{code_named(outcome.first_code), "cannot fill the fork: " + outcome.first_failure};
  }
  recorder.capture(*store, workspace);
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
