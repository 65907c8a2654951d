// Packs: files of many objects that never change, each with an index in git's version 2
// (gitformat-pack). libgit2 could write one only by inflating and hashing every object again.
//
// A pack of chunks has the same index, but is no pack of git's. It holds the chunks and nothing
// else, so a clone of a workspace's file can serve as one.
#pragma once

#include <unordered_map>
#include <vector>

#include "store/disk.hpp"
#include "store/object_id.hpp"

namespace envhost::checkpoint {

enum class PackKind : std::uint8_t { objects, chunks };

struct PackPlace {
  std::uint64_t offset = 0;
  std::uint32_t word = 0;  // an object's CRC-32, or the stored size of a chunk
};

struct PackEntry {
  ObjectId id;
  PackPlace place;
  std::int64_t size;
};

class DamagedIndex : public Error {
 public:
  explicit DamagedIndex(const fs::path& path)
      : Error{Code::internal, in_quotes(path.native()) + " is not a whole pack index"} {}
};

class Pack {
 public:
  // Throws DamagedIndex if the index is cut short, and another error for whatever else is wrong.
  Pack(fs::path index_path, PackKind kind);

  // The offset is the pack's end, where nothing can be read, if the index's entry is damaged.
  [[nodiscard]] std::optional<PackPlace> find(const ObjectId& id) const;
  // In the order of their offsets.
  [[nodiscard]] std::vector<PackEntry> entries() const;

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const fs::path& index_path() const { return index_path_; }
  [[nodiscard]] fs::path path() const { return fs::path{index_path_}.replace_extension(".pack"); }
  [[nodiscard]] std::int64_t size_on_disk() const { return size_on_disk_; }
  // Whether a fork's store or a workspace's file has the same blocks, so that a copy would cost
  // more than it frees.
  [[nodiscard]] bool is_shared() const;

 private:
  [[nodiscard]] std::string_view id_at(std::size_t index) const;
  [[nodiscard]] PackPlace place_at(std::size_t index) const;

  fs::path index_path_;
  PackKind kind_;
  MappedFile index_;
  std::size_t count_;
  std::uint64_t size_ = 0;
  std::int64_t size_on_disk_ = 0;
};

// Streams entries to a file in the store's tmp folder.
class PackWriter {
 public:
  PackWriter(const fs::path& store, PackKind kind);
  // Takes a clone of a large file, whose chunks are then named with index().
  explicit PackWriter(NewFile clone);

  void add(const ObjectId& id, std::string_view entry, std::uint32_t word);
  void index(const ObjectId& id, const PackPlace& place) { places_.emplace(id, place); }
  [[nodiscard]] std::optional<PackPlace> find(const ObjectId& id) const;
  // For reading what was added.
  int fd();
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] bool empty() const { return places_.empty(); }

  // Puts the pack and then its index in the folder, and returns the index's path. They are safe
  // from a power cut once the folder has been synced.
  fs::path finish(const fs::path& store, const fs::path& folder) &&;

 private:
  void write(std::string_view bytes);

  NewFile file_;
  PackKind kind_;
  bool is_clone_ = false;
  std::string unwritten_;
  std::uint64_t size_ = 0;
  std::uint64_t size_at_writeback_ = 0;
  std::unordered_map<ObjectId, PackPlace, ObjectId::Hash> places_;
};

}  // namespace envhost::checkpoint
