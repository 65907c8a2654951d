#include "store/small_objects.hpp"

#include <libdeflate.h>
#include <unistd.h>

#include <algorithm>

namespace envhost::checkpoint {
namespace {

constexpr std::array types{ObjectType::commit, ObjectType::tree, ObjectType::blob};

}  // namespace

SmallObjectReader::SmallObjectReader()
    : decompressor_{libdeflate_alloc_decompressor(), libdeflate_free_decompressor} {
  if (!decompressor_) {
    throw std::bad_alloc{};
  }
}

std::optional<Object> SmallObjectReader::read_loose(int file) {
  const std::string_view whole = inflate(load(file, 0, largest)).value_or("");
  const std::string_view content = whole.substr(whole.find('\0') + 1);
  for (const ObjectType type : types) {
    if (whole.starts_with(object_header(type, content.size()))) {
      return Object{type, std::string{content}};
    }
  }
  return {};
}

std::optional<Object> SmallObjectReader::read_packed(int pack, std::uint64_t offset) {
  // Four bytes, laid out as PackBuilder::prepare says, hold any size that is small.
  const std::string_view head = load(pack, offset, 4);
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < head.size() ? static_cast<unsigned char>(head[at]) : 0;
  };
  const auto type = static_cast<ObjectType>((byte(0) >> 4U) & 7U);
  std::size_t size = byte(0) & 15U;
  std::size_t head_size = 1;
  for (; (byte(head_size - 1) & 0x80U) != 0; ++head_size) {
    size |= (byte(head_size) & 0x7FU) << ((7 * head_size) - 3);
  }
  if (size > largest || std::ranges::find(types, type) == types.end()) {
    return {};
  }
  const std::optional<std::string_view> content =
      inflate(load(pack, offset + head_size, libdeflate_zlib_compress_bound(nullptr, size)));
  return content ? std::optional{Object{type, std::string{*content}}} : std::nullopt;
}

std::string_view SmallObjectReader::load(int file, std::uint64_t offset, std::size_t size) {
  const ssize_t count =
      ::pread(file, stored_->data(), std::min(size, largest), static_cast<off_t>(offset));
  return {stored_->data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

std::optional<std::string_view> SmallObjectReader::inflate(std::string_view stream) {
  std::size_t used = 0;  // asking for it lets other bytes follow the stream
  std::size_t size = 0;
  if (libdeflate_zlib_decompress_ex(decompressor_.get(), stream.data(), stream.size(),
                                    inflated_->data(), largest, &used,
                                    &size) != LIBDEFLATE_SUCCESS) {
    return {};
  }
  return std::string_view{inflated_->data(), size};
}

}  // namespace envhost::checkpoint
