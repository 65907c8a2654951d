// Reads back small objects in the two forms that ObjectWriter gives them, so that a start or an
// undo need not load libgit2. Anything else, damage included, gives nothing and is left to that.
#pragma once

#include <memory>

#include "store/object_id.hpp"

struct libdeflate_decompressor;

namespace envhost::checkpoint {

struct Object {
  ObjectType type;
  std::string content;
};

class SmallObjectReader {
 public:
  SmallObjectReader();

  std::optional<Object> read_loose(int file);
  std::optional<Object> read_packed(int pack, std::uint64_t offset);

 private:
  static constexpr std::size_t largest = std::size_t{1} << 20U;
  using Buffer = std::array<char, largest>;

  // Up to `size` bytes of the file. Like what inflate gives, they last until the next call.
  std::string_view load(int file, std::uint64_t offset, std::size_t size);
  std::optional<std::string_view> inflate(std::string_view stream);

  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_;
  // Only the pages that are written take memory.
  std::unique_ptr<Buffer> stored_ = std::make_unique_for_overwrite<Buffer>();
  std::unique_ptr<Buffer> inflated_ = std::make_unique_for_overwrite<Buffer>();
};

}  // namespace envhost::checkpoint
