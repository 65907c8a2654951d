#include "store/pack.hpp"

#include <libdeflate.h>

#include <boost/endian/conversion.hpp>
#include <memory>

namespace envhost::checkpoint {
namespace {

constexpr std::string_view pack_start{"PACK\0\0\0\2\0\0\0\0", 12};
constexpr std::string_view index_start{"\377tOc\0\0\0\2", 8};
constexpr std::size_t word_bytes = 4;
constexpr std::size_t ids_start = index_start.size() + (256 * word_bytes);

std::string big_endian(std::size_t number) {
  std::array<unsigned char, word_bytes> bytes{};
  boost::endian::store_big_u32(bytes.data(), static_cast<std::uint32_t>(number));
  return {bytes.begin(), bytes.end()};
}

// Past the end, a number that is too large for any use.
std::uint32_t word_at(std::string_view bytes, std::size_t at) {
  if (at + word_bytes > bytes.size()) {
    return UINT32_MAX;
  }
  return boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(bytes.data() + at));
}

}  // namespace

std::string compressed(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor{
      libdeflate_alloc_compressor(1), libdeflate_free_compressor};
  if (!compressor) {
    throw std::bad_alloc{};
  }
  std::string stream(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()), '\0');
  stream.resize(libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(),
                                         stream.data(), stream.size()));
  return stream;
}

std::uint32_t crc32_of(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

PackBuilder::Entry PackBuilder::prepare(const ObjectId& id, ObjectType type,
                                        std::string_view content) {
  // The type and four bits of the size, then seven bits a byte; a high bit says that more follow.
  std::string head(1,
                   static_cast<char>(static_cast<unsigned>(type) << 4U | (content.size() & 15U)));
  for (std::size_t rest = content.size() >> 4U; rest > 0; rest >>= 7U) {
    head.back() = static_cast<char>(head.back() | 0x80);
    head += static_cast<char>(rest & 0x7FU);
  }
  Entry entry{id, compressed(content).insert(0, head), 0};
  entry.crc = crc32_of(entry.bytes);
  return entry;
}

PackBuilder::PackBuilder() : bytes_{pack_start} {}

void PackBuilder::add(const Entry& entry) {
  places_.push_back({entry.id, entry.crc, static_cast<std::uint32_t>(bytes_.size())});
  bytes_ += entry.bytes;
}

std::int64_t PackBuilder::save(const fs::path& store) && {
  bytes_.replace(pack_start.size() - word_bytes, word_bytes, big_endian(places_.size()));
  const ObjectId checksum = sha1_of(bytes_);
  bytes_ += checksum.raw();

  std::ranges::sort(places_, {}, &Place::id);
  std::string index{index_start};
  for (std::size_t first_byte = 0, count = 0; first_byte < 256; ++first_byte) {
    while (count < places_.size() && places_[count].id.bytes[0] == first_byte) {
      ++count;
    }
    index += big_endian(count);
  }
  std::string crcs;
  std::string offsets;
  for (const Place& place : places_) {
    index += place.id.raw();
    crcs += big_endian(place.crc);
    offsets += big_endian(place.offset);
  }
  index.append(crcs).append(offsets).append(checksum.raw());
  index += sha1_of(index).raw();

  const std::string name = "objects/pack/pack-" + checksum.hex();
  replace_file(store, name + ".pack", bytes_);
  replace_file(store, name + ".idx", index);
  return size_on_disk(bytes_.size()) + size_on_disk(index.size());
}

PackIndex::PackIndex(fs::path index_path)
    : index_path_{std::move(index_path)},
      file_{open_file(index_path_, O_RDONLY).get()},
      pack_size_{fs::file_size(pack_path())},
      count_{word_at(file_.bytes(), ids_start - word_bytes)} {
  if (!index_start.starts_with(file_.bytes().substr(0, index_start.size()))) {
    throw Error{Code::internal, in_quotes(index_path_.native()) + " is not of version 2"};
  }
  if (file_.bytes().size() < ids_start + (count_ * (ObjectId::size + (2 * word_bytes)))) {
    throw DamagedIndex{index_path_};
  }
}

std::string_view PackIndex::id_at(std::size_t index) const {
  return file_.bytes().substr(ids_start + (index * ObjectId::size), ObjectId::size);
}

std::optional<std::size_t> PackIndex::index_of(const ObjectId& id) const {
  std::size_t low = 0;
  for (std::size_t high = count_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (id_at(middle) < id.raw()) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < count_ && id_at(low) == id.raw() ? std::optional{low} : std::nullopt;
}

std::uint64_t PackIndex::offset_at(std::size_t index) const {
  constexpr std::uint32_t is_far = 0x80000000;  // in packs over 2 GiB, which `git gc` may make
  const std::size_t offsets = ids_start + (count_ * (ObjectId::size + word_bytes));
  std::uint64_t offset = word_at(file_.bytes(), offsets + (index * word_bytes));
  if ((offset & is_far) != 0) {
    const std::size_t at = offsets + (count_ * word_bytes) + ((offset - is_far) * 2 * word_bytes);
    offset =
        std::uint64_t{word_at(file_.bytes(), at)} << 32U | word_at(file_.bytes(), at + word_bytes);
  }
  return std::min(offset, pack_size_);
}

std::optional<std::uint64_t> PackIndex::offset_of(const ObjectId& id) const {
  const std::optional<std::size_t> index = index_of(id);
  return index ? std::optional{offset_at(*index)} : std::nullopt;
}

std::vector<StoredObject> PackIndex::objects() const {
  std::vector<StoredObject> objects;
  objects.reserve(count_);
  for (std::size_t index = 0; index < count_; ++index) {
    objects.push_back(
        {ObjectId::from_raw(id_at(index)), static_cast<std::int64_t>(offset_at(index))});
  }
  // From offsets to sizes: each object ends where the next begins.
  std::ranges::sort(objects, std::greater{}, &StoredObject::bytes);
  auto end = static_cast<std::int64_t>(pack_size_);
  for (StoredObject& object : objects) {
    const std::int64_t start = object.bytes;
    object.bytes = std::exchange(end, start) - start +
                   static_cast<std::int64_t>(ObjectId::size + (2 * word_bytes));
  }
  return objects;
}

}  // namespace envhost::checkpoint
