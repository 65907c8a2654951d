// Cuts a large file into chunks at places that its content decides, so that a change, even an
// insertion, alters only the chunks around it.
//
// The rolling hash is FastCDC's gear hash. A chunk has 256 KiB to 1 MiB, and about 500 KiB on
// average. Its id is its XXH3-128 hash and its size. The table and the sizes decide which chunks
// two versions share, so changing them would make every stored file look new.
#pragma once

#define XXH_INLINE_ALL
#include <sys/stat.h>
#include <xxhash.h>

#include <boost/endian/conversion.hpp>
#include <cstring>
#include <envhost/fd.hpp>
#include <envhost/limits.hpp>

namespace envhost::wire {

inline constexpr std::size_t min_chunk = 256 * limits::kib;
inline constexpr std::size_t max_chunk = limits::mib;

// A chunk of zeros is never stored, and has zeros for a hash.
using ChunkId = std::array<unsigned char, 20>;

inline ChunkId zeros_id(std::size_t size) {
  ChunkId id{};
  boost::endian::store_big_u32(&id[16], static_cast<std::uint32_t>(size));
  return id;
}

inline ChunkId chunk_id(std::string_view bytes) {
  ChunkId id = zeros_id(bytes.size());
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  boost::endian::store_big_u64(id.data(), hash.high64);
  boost::endian::store_big_u64(&id[8], hash.low64);
  return id;
}

inline std::size_t size_of_chunk(const ChunkId& id) { return boost::endian::load_big_u32(&id[16]); }
inline bool is_zeros(const ChunkId& id) { return id == zeros_id(size_of_chunk(id)); }

// Reads a file chunk by chunk, up to the size that it had at the start.
class Chunker {
 public:
  struct Chunk {
    off_t offset;
    std::size_t size;
    std::string_view bytes;  // empty if they are all zeros; valid until the next call
  };

  Chunker(int file, const struct stat& status)
      : file_{file}, end_{status.st_size}, has_holes_{status.st_blocks * 512 < status.st_size} {}

  // Throws if the file cannot be read.
  std::optional<Chunk> next() {
    const auto most = static_cast<std::size_t>(std::min<off_t>(max_chunk, end_ - offset_));
    const bool is_hole = most > 0 && has_holes_ && hole_size() >= static_cast<off_t>(most);
    const std::size_t size = is_hole ? most : read_chunk(most);
    if (size == 0) {
      return {};
    }
    const bool zeros =
        is_hole || (buffer_[0] == 0 && std::memcmp(buffer_.data(), &buffer_[1], size - 1) == 0);
    return Chunk{std::exchange(offset_, offset_ + static_cast<off_t>(size)), size,
                 zeros ? std::string_view{} : std::string_view{buffer_.data(), size}};
  }

 private:
  static constexpr std::uint64_t cut_mask = ~std::uint64_t{0} << (64U - 18U);

  // SplitMix64's numbers. A zero byte gets 1, so that a run of zeros keeps all of the hash's bits
  // set and is never cut. Holes can then be skipped without changing any chunk.
  static constexpr std::array<std::uint64_t, 256> gear = [] {
    std::array<std::uint64_t, 256> table{};
    std::uint64_t state = 0;
    for (std::uint64_t& number : table) {
      number = state += 0x9E3779B97F4A7C15;
      number = (number ^ (number >> 30U)) * 0xBF58476D1CE4E5B9;
      number = (number ^ (number >> 27U)) * 0x94D049BB133111EB;
      number ^= number >> 31U;
    }
    table[0] = 1;
    return table;
  }();

  [[nodiscard]] off_t hole_size() const {
    const off_t data = ::lseek(file_, offset_, SEEK_DATA);
    return (data >= 0 ? data : errno == ENXIO ? end_ : offset_) - offset_;
  }

  // Reads in small steps, so that little is read past the cut and nothing has to be moved.
  std::size_t read_chunk(std::size_t most) {
    constexpr std::size_t step = 64 * limits::kib;
    std::uint64_t hash = ~std::uint64_t{0};
    std::size_t filled = 0;
    while (filled < most) {
      const std::size_t wanted = std::min(most, std::max(filled, min_chunk) + step) - filled;
      const ssize_t count =
          ::pread(file_, &buffer_[filled], wanted, offset_ + static_cast<off_t>(filled));
      if (count < 0) {
        throw system_failure("cannot read");
      }
      if (count == 0) {
        break;
      }
      const auto* bytes = reinterpret_cast<const unsigned char*>(buffer_.data());
      std::size_t at = std::max(filled, min_chunk);
      for (filled += static_cast<std::size_t>(count); at < filled; ++at) {
        hash = (hash << 1U) + gear[bytes[at]];
        if ((hash & cut_mask) == 0) {
          return at + 1;
        }
      }
    }
    return filled;
  }

  int file_;
  off_t end_;
  bool has_holes_;
  off_t offset_ = 0;
  std::string buffer_ = std::string(max_chunk, '\0');
};

}  // namespace envhost::wire
