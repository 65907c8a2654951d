// The bytes of stored objects and chunks. envhost reads these itself, so that a start or an undo
// need not load libgit2. A reader gives nothing for damage or a delta, and throws if it cannot
// read.
#pragma once

#include "store/object_id.hpp"

namespace envhost::checkpoint {

std::uint32_t crc32_of(std::string_view bytes);
// A zlib stream, at the fastest level. What looks random is only framed.
std::string compressed(std::string_view bytes);

// An object's entry in a pack (gitformat-pack).
std::string pack_entry(ObjectType type, std::string_view content);
bool is_delta(std::string_view pack_entry);
// libgit2 refuses a whole pack for one wrong byte at either end.
std::optional<Object> read_packed(int pack, std::uint64_t offset);
// libgit2 1.5 never returns from a loose object that is cut short.
std::optional<Object> read_loose(int file);

// A chunk is stored compressed if that is shorter, and otherwise as it is, which this leaves empty.
std::optional<std::string> compressed_chunk(std::string_view bytes);
std::optional<std::string> read_chunk(int pack, std::uint64_t offset, std::size_t stored_size,
                                      std::size_t size);

}  // namespace envhost::checkpoint
