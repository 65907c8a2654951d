#include "store/object_reader.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <envhost/fd.hpp>
#include <envhost/tree_record.hpp>

namespace envhost::checkpoint {
namespace {

constexpr std::array types{ObjectType::commit, ObjectType::tree, ObjectType::blob};
// With room for the header, and for content that deflating makes longer.
constexpr std::size_t largest_loose = max_snapshot_file + limits::mib;

// Up to `size` bytes.
std::string bytes_at(int file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = ::pread(file, bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

}  // namespace

ObjectReader::ObjectReader()
    : decompressor_{libdeflate_alloc_decompressor(), libdeflate_free_decompressor} {
  if (!decompressor_) {
    throw std::bad_alloc{};
  }
}

std::optional<Object> ObjectReader::read_loose(int file) {
  const std::string stream = read_all(file, largest_loose, "cannot read the checkpoints");
  // The size is told inside the stream, which libdeflate inflates only whole.
  std::string whole =
      inflate(stream, stream.size() + (64 * limits::kib), largest_loose).value_or("");
  const std::size_t header_size = whole.find('\0') + 1;
  for (const ObjectType type : types) {
    if (whole.starts_with(object_header(type, whole.size() - header_size))) {
      return Object{type, std::move(whole.erase(0, header_size))};
    }
  }
  return {};
}

std::optional<Object> ObjectReader::read_packed(int pack, std::uint64_t offset) {
  // Four bytes, laid out as PackBuilder::prepare says, hold any size that is small.
  const std::string head = bytes_at(pack, offset, 4);
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < head.size() ? static_cast<unsigned char>(head[at]) : 0;
  };
  const auto type = static_cast<ObjectType>((byte(0) >> 4U) & 7U);
  std::size_t size = byte(0) & 15U;
  std::size_t head_size = 1;
  for (; (byte(head_size - 1) & 0x80U) != 0; ++head_size) {
    size |= (byte(head_size) & 0x7FU) << ((7 * head_size) - 3);
  }
  if (size > largest_packed || std::ranges::find(types, type) == types.end()) {
    return {};
  }
  std::optional<std::string> content =
      inflate(bytes_at(pack, offset + head_size, libdeflate_zlib_compress_bound(nullptr, size)),
              size, size);
  return content ? std::optional{Object{type, std::move(*content)}} : std::nullopt;
}

std::optional<std::string> ObjectReader::inflate(std::string_view stream, std::size_t room,
                                                 std::size_t most) {
  for (;; room *= 2) {
    std::string bytes(std::min(room, most), '\0');
    std::size_t used = 0;  // asking for it lets other bytes follow the stream
    std::size_t size = 0;
    const libdeflate_result outcome =
        libdeflate_zlib_decompress_ex(decompressor_.get(), stream.data(), stream.size(),
                                      bytes.data(), bytes.size(), &used, &size);
    if (outcome == LIBDEFLATE_SUCCESS) {
      bytes.resize(size);
      return bytes;
    }
    if (outcome != LIBDEFLATE_INSUFFICIENT_SPACE || room >= most) {
      return {};
    }
  }
}

}  // namespace envhost::checkpoint
