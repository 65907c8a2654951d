#include "store/object_reader.hpp"

#include <libdeflate.h>
#include <sys/stat.h>

#include <algorithm>
#include <envhost/fd.hpp>
#include <envhost/tree_record.hpp>

namespace envhost::checkpoint {
namespace {

constexpr std::array types{ObjectType::commit, ObjectType::tree, ObjectType::blob};
// With room for the header, and for content that deflating makes longer.
constexpr std::size_t largest = max_snapshot_file + limits::mib;
constexpr std::string_view attempt = "cannot read the checkpoints";

// Fewer where the file ends.
std::string bytes_at(int file, std::uint64_t offset, std::uint64_t size) {
  struct stat status{};
  if (::fstat(file, &status) != 0 || ::lseek(file, static_cast<off_t>(offset), SEEK_SET) < 0) {
    throw system_failure(attempt);
  }
  const auto end = static_cast<std::uint64_t>(status.st_size);
  std::string bytes(std::min(size, end - std::min(offset, end)), '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    const std::size_t count = read_some(file, rest, attempt);
    if (count == 0) {
      break;
    }
    rest = rest.subspan(count);
  }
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
  std::string whole = inflate(bytes_at(file, 0, largest), largest).value_or("");
  const std::size_t header_size = whole.find('\0') + 1;
  for (const ObjectType type : types) {
    if (whole.starts_with(object_header(type, whole.size() - header_size))) {
      return Object{type, std::move(whole.erase(0, header_size))};
    }
  }
  return {};
}

std::optional<Object> ObjectReader::read_packed(int pack, std::uint64_t offset) {
  // Five bytes, laid out as PackBuilder::prepare says, hold the largest size.
  const std::string head = bytes_at(pack, offset, 5);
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
  std::optional<std::string> content = inflate(
      bytes_at(pack, offset + head_size, libdeflate_zlib_compress_bound(nullptr, size)), size);
  return content ? std::optional{Object{type, std::move(*content)}} : std::nullopt;
}

// libdeflate inflates only a whole stream, and no announced size is trusted, so the room doubles.
std::optional<std::string> ObjectReader::inflate(std::string_view stream, std::size_t most) {
  for (std::size_t room = stream.size() + (64 * limits::kib);; room *= 2) {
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
