// A folder as a git tree, with what git cannot hold in a note beside its entries, and a large file
// as a list of chunks. docs/internals/checkpoint-store.md gives the format.
#pragma once

#include <envhost/tree_record.hpp>

#include "store/store.hpp"

namespace envhost::checkpoint {

struct Entry {
  NodeState state;
  ObjectId id{};  // an uncaptured path has its fingerprint here
  bool chunked = false;

  static Entry folder(const ObjectId& id, std::uint16_t mode = 0755) {
    return {{.kind = NodeKind::folder, .mode = mode}, id};
  }
  static Entry uncaptured(SkipReason reason, std::uint64_t fingerprint);

  [[nodiscard]] bool is_absent() const { return state.kind == NodeKind::absent; }
  [[nodiscard]] bool is_file() const { return state.kind == NodeKind::file; }
  [[nodiscard]] bool is_folder() const { return state.kind == NodeKind::folder; }
  [[nodiscard]] bool is_uncaptured() const { return state.kind == NodeKind::uncaptured; }
  [[nodiscard]] bool is_skipped_as(SkipReason reason) const {
    return is_uncaptured() && state.reason == reason;
  }
  // Asking about the chunks of a large file of the image would fetch it.
  [[nodiscard]] bool has_stored_chunks() const { return chunked && !id.is_of_image(); }
  [[nodiscard]] std::uint64_t fingerprint() const;
  // Files of the image that are hard links to each other share this number. It is 0 for all others.
  [[nodiscard]] std::uint64_t link_group() const;
  bool operator==(const Entry&) const = default;
};

// The top folder lists its own mode as an empty folder named top_path, except in format 1.
struct Listing : std::map<std::string, Entry, std::less<>> {
  // An absent entry if there is none.
  [[nodiscard]] Entry get(std::string_view name) const {
    const auto found = find(name);
    return found != end() ? found->second : Entry{};
  }
};

class TreeBuilder {
 public:
  void add(const std::string& name, const Entry& entry);
  ObjectId write(Transaction& store) &&;

 private:
  void add_to_git(const std::string& name, std::string_view mode, const ObjectId& id);
  void add_to_note(std::string_view word, std::string_view value, const std::string& name);

  std::vector<std::pair<std::string, std::string>> rows_;  // git's sorting key, and the row
  std::string note_;
};

// Empty for all but a folder.
Listing read_listing(Transaction& store, const Entry& folder);
ObjectId write_listing(Transaction& store, const Listing& listing);
// The note of a tree, if it has one.
std::optional<ObjectId> note_of(Transaction& store, const ObjectId& tree);

std::vector<ObjectId> read_chunk_list(Transaction& store, const ObjectId& id);
ObjectId write_chunk_list(Transaction& store, const std::vector<ObjectId>& chunks);
// A clean-up may have dropped the chunks of an old version.
bool has_all_chunks(Transaction& store, const Entry& file);
std::int64_t size_of(const std::vector<ObjectId>& chunks);

// A file's bytes or a link's target. Empty for all else, and for more than `most` bytes.
std::optional<std::string> read_content(Transaction& store, const Entry& entry,
                                        std::int64_t most = max_whole_file);
// Gets those of the files that only the image holds, in one go.
void fetch_image_files(Transaction& store, const std::unordered_map<std::string, Entry>& files);
// An ordinary file with those bytes.
Entry write_content(Transaction& store, std::string_view bytes, std::uint16_t mode);

}  // namespace envhost::checkpoint
