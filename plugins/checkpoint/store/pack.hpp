// Git's pack files and their indexes, both of version 2 (gitformat-pack).
//
// libgit2 can write a pack only by inflating and hashing every object a second time.
#pragma once

#include <vector>

#include "store/disk.hpp"
#include "store/object_id.hpp"

namespace envhost::checkpoint {

// A zlib stream, at the fastest level.
std::string compressed(std::string_view bytes);
std::uint32_t crc32_of(std::string_view bytes);

class PackBuilder {
 public:
  struct Entry {
    ObjectId id;
    std::string bytes;
    std::uint32_t crc;
  };

  // The slow part, for any thread.
  static Entry prepare(const ObjectId& id, ObjectType type, std::string_view content);

  PackBuilder();
  void add(const Entry& entry);
  [[nodiscard]] bool empty() const { return places_.empty(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  // Puts the pack and then its index in the store, durably. Returns the bytes that they take.
  std::int64_t save(const fs::path& store) &&;

 private:
  struct Place {
    ObjectId id;
    std::uint32_t crc;
    std::uint32_t offset;
  };

  std::string bytes_;
  std::vector<Place> places_;
};

struct StoredObject {
  ObjectId id;
  std::int64_t bytes;
};

class DamagedIndex : public Error {
 public:
  explicit DamagedIndex(const fs::path& path)
      : Error{Code::internal, in_quotes(path.native()) + " is not a whole pack index"} {}
};

class PackIndex {
 public:
  // Throws DamagedIndex if it is cut short, and another error for whatever else is wrong.
  explicit PackIndex(fs::path index_path);

  [[nodiscard]] bool contains(const ObjectId& id) const { return index_of(id).has_value(); }
  // In the pack; at its end, where nothing can be read, if the entry is damaged.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(const ObjectId& id) const;
  [[nodiscard]] std::vector<StoredObject> objects() const;
  [[nodiscard]] const fs::path& index_path() const { return index_path_; }
  [[nodiscard]] fs::path pack_path() const {
    return fs::path{index_path_}.replace_extension(".pack");
  }

 private:
  [[nodiscard]] std::string_view id_at(std::size_t index) const;
  [[nodiscard]] std::uint64_t offset_at(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> index_of(const ObjectId& id) const;

  fs::path index_path_;
  MappedFile file_;
  std::uint64_t pack_size_;
  std::size_t count_;
};

}  // namespace envhost::checkpoint
