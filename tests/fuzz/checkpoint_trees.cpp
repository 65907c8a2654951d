// The input as a large file's list of chunks, as a folder's tree, and as the note beside a tree.
#include <filesystem>

#include "harness.hpp"
#include "text/random_id.hpp"
#include "trees/tree_format.hpp"

namespace envhost::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace checkpoint;

struct ScratchStore {
  ~ScratchStore() { fs::remove_all(folder); }

  fs::path folder = fs::temp_directory_path() / ("envhost-fuzz-" + random_id());
  std::unique_ptr<Store> store = open_git_store(
      {.path = folder / "store", .workspace = folder, .warn = [](const std::string&) {}});
};

void read_as_chunk_list(Transaction& store, const ObjectId& list) {
  const std::vector<ObjectId> chunks = read_chunk_list(store, list);
  require(read_chunk_list(store, write_chunk_list(store, chunks)) == chunks,
          "a list reads back as it was written");
  const auto content = read_content(store, {{.kind = NodeKind::file}, list, true});
  require(
      !content || (std::ssize(*content) == size_of(chunks) && size_of(chunks) <= max_whole_file),
      "a file is read whole or not at all, and only up to the limit");
}

}  // namespace

void test(std::string_view input) {
  static const ScratchStore scratch;
  // Nothing is flushed, so each input meets an empty store.
  const std::unique_ptr<Transaction> transaction = scratch.store->begin([] {});
  Transaction& store = *transaction;
  const ObjectId blob = store.put(ObjectType::blob, input);
  survives([&] { read_as_chunk_list(store, blob); });
  const std::string note_row = (std::string{"100644 .envhost~"} + '\0').append(blob.raw());
  for (const std::string_view tree : {input, std::string_view{note_row}}) {
    survives([&] {
      write_listing(store, read_listing(store, Entry::folder(store.put(ObjectType::tree, tree))));
    });
  }
}

}  // namespace envhost::fuzz
