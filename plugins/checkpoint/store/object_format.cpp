#include "store/object_format.hpp"

#include <libdeflate.h>
#include <sys/stat.h>

#include <algorithm>
#include <envhost/tree_record.hpp>
#include <memory>
#include <numeric>

#include "store/disk.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::array object_types{ObjectType::commit, ObjectType::tree, ObjectType::blob};
// Format 1 stored files of up to 1 GiB whole.
constexpr std::size_t largest_object = 1025 * limits::mib;

// Compares how evenly the byte values of a sample are spread with what chance would give.
bool looks_random(std::string_view bytes) {
  constexpr std::size_t runs = 16;
  constexpr std::size_t run_size = 128;
  if (bytes.size() < runs * run_size) {
    return false;
  }
  std::array<std::uint32_t, 256> counts{};
  for (std::size_t run = 0; run < runs; ++run) {
    for (const unsigned char byte : bytes.substr(bytes.size() / runs * run, run_size)) {
      ++counts[byte];
    }
  }
  constexpr std::size_t sample = runs * run_size;
  constexpr std::size_t by_chance = sample + (sample * sample / counts.size());
  return std::inner_product(counts.begin(), counts.end(), counts.begin(), std::size_t{0}) <
         by_chance + (by_chance / 8);
}

std::string deflated(std::string_view bytes, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor{
      libdeflate_alloc_compressor(level), libdeflate_free_compressor};
  if (!compressor) {
    throw std::bad_alloc{};
  }
  std::string stream(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()), '\0');
  stream.resize(libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(),
                                         stream.data(), stream.size()));
  return stream;
}

// libdeflate inflates only a whole stream, and a large announced size is not trusted, so the room
// doubles until it is enough.
std::optional<std::string> inflated(std::string_view stream, std::size_t most) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor{libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  if (!decompressor) {
    throw std::bad_alloc{};
  }
  for (std::size_t room = most <= max_whole_file ? most : stream.size() + (64 * limits::kib);;
       room *= 2) {
    std::string bytes(std::min(room, most), '\0');
    std::size_t used = 0;  // asking for it lets other bytes follow the stream
    std::size_t size = 0;
    const libdeflate_result outcome = libdeflate_zlib_decompress_ex(
        decompressor.get(), stream.data(), stream.size(), bytes.data(), bytes.size(), &used, &size);
    if (outcome == LIBDEFLATE_SUCCESS) {
      bytes.resize(size);
      return bytes;
    }
    if (outcome != LIBDEFLATE_INSUFFICIENT_SPACE || room >= most) {
      return {};
    }
  }
}

// Takes no more memory than the file has bytes.
std::string read_within(int file, std::uint64_t offset, std::uint64_t size) {
  if (struct stat status{}; size > max_whole_file && ::fstat(file, &status) == 0) {
    size = std::min<std::uint64_t>(size, status.st_size);
  }
  return read_at(file, offset, size);
}

}  // namespace

std::uint32_t crc32_of(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

std::string compressed(std::string_view bytes) {
  return deflated(bytes, looks_random(bytes) ? 0 : 1);
}

std::string pack_entry(ObjectType type, std::string_view content) {
  // The type and four bits of the size, then seven bits a byte; a high bit says that more follow.
  std::string head(1,
                   static_cast<char>(static_cast<unsigned>(type) << 4U | (content.size() & 15U)));
  for (std::size_t rest = content.size() >> 4U; rest > 0; rest >>= 7U) {
    head.back() = static_cast<char>(head.back() | 0x80);
    head += static_cast<char>(rest & 0x7FU);
  }
  return compressed(content).insert(0, head);
}

bool is_delta(std::string_view pack_entry) {
  return pack_entry.empty() || (static_cast<unsigned char>(pack_entry[0]) & 0x60U) == 0x60U;
}

std::optional<Object> read_packed(int pack, std::uint64_t offset) {
  // Five bytes hold the largest size.
  const std::string head = read_at(pack, offset, 5);
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < head.size() ? static_cast<unsigned char>(head[at]) : 0;
  };
  const auto type = static_cast<ObjectType>((byte(0) >> 4U) & 7U);
  std::size_t size = byte(0) & 15U;
  std::size_t head_size = 1;
  for (; (byte(head_size - 1) & 0x80U) != 0; ++head_size) {
    size |= (byte(head_size) & 0x7FU) << ((7 * head_size) - 3);
  }
  if (size > largest_object || std::ranges::find(object_types, type) == object_types.end()) {
    return {};
  }
  std::optional<std::string> content = inflated(
      read_within(pack, offset + head_size, libdeflate_zlib_compress_bound(nullptr, size)), size);
  return content ? std::optional{Object{type, std::move(*content)}} : std::nullopt;
}

std::optional<Object> read_loose(int file) {
  std::string whole = inflated(read_within(file, 0, largest_object), largest_object).value_or("");
  const std::size_t header_size = whole.find('\0') + 1;
  for (const ObjectType type : object_types) {
    if (whole.starts_with(object_header(type, whole.size() - header_size))) {
      return Object{type, std::move(whole.erase(0, header_size))};
    }
  }
  return {};
}

std::optional<std::string> compressed_chunk(std::string_view bytes) {
  std::string stream = looks_random(bytes) ? "" : deflated(bytes, 1);
  return stream.empty() || stream.size() >= bytes.size() ? std::nullopt
                                                         : std::optional{std::move(stream)};
}

std::optional<std::string> read_chunk(int pack, std::uint64_t offset, std::size_t stored_size,
                                      std::size_t size) {
  if (stored_size > size || size > max_whole_file) {
    return {};
  }
  std::string stored = read_at(pack, offset, stored_size);
  return stored_size == size ? std::optional{std::move(stored)} : inflated(stored, size);
}

}  // namespace envhost::checkpoint
