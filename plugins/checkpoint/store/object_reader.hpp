// Reads back objects in the two forms that ObjectWriter gives them, so that a start or an undo need
// not load libgit2. Anything else, damage included, gives nothing; a failure to read throws.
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

  // libgit2 1.5 never returns from a loose object that is cut short.
  std::optional<Object> read_loose(int file);
  // libgit2 refuses a whole pack for one wrong byte at either end.
  std::optional<Object> read_packed(int pack, std::uint64_t offset);

 private:
  std::optional<std::string> inflate(std::string_view stream, std::size_t most);

  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_;
};

}  // namespace envhost::checkpoint
