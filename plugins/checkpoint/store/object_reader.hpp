// Reads back objects in the two forms that ObjectWriter gives them, so that a start or an undo need
// not load libgit2. Anything else, damage included, gives nothing.
#pragma once

#include <memory>

#include "store/object_id.hpp"

struct libdeflate_decompressor;

namespace envhost::checkpoint {

struct Object {
  ObjectType type;
  std::string content;
};

class ObjectReader {
 public:
  ObjectReader();

  // Of any size, since libgit2 1.5 never returns from one that is cut short. Throws if the file
  // cannot be read.
  std::optional<Object> read_loose(int file);
  // Of at most `largest_packed` bytes.
  std::optional<Object> read_packed(int pack, std::uint64_t offset);

 private:
  static constexpr std::size_t largest_packed = std::size_t{1} << 20U;

  // Tries `room` bytes first, and doubles that up to `most`.
  std::optional<std::string> inflate(std::string_view stream, std::size_t room, std::size_t most);

  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_;
};

}  // namespace envhost::checkpoint
