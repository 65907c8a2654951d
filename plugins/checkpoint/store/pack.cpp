#include "store/pack.hpp"

#include <sys/stat.h>

#include <boost/endian/conversion.hpp>
#include <envhost/limits.hpp>

#include "text/random_id.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view pack_start{"PACK\0\0\0\2\0\0\0\0", 12};
constexpr std::string_view index_start{"\377tOc\0\0\0\2", 8};
constexpr std::string_view clone_prefix = "clone-";
constexpr std::size_t word_bytes = 4;
constexpr std::size_t ids_start = index_start.size() + (256 * word_bytes);
// In an index, an offset with this bit is the number of a 64-bit offset in the table that follows.
constexpr std::uint32_t far_offset = 0x80000000;

std::string big_endian(std::uint64_t number) {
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

std::string index_of(std::vector<std::pair<ObjectId, PackPlace>> places, const ObjectId& checksum) {
  std::ranges::sort(places, {}, &std::pair<ObjectId, PackPlace>::first);
  std::string index{index_start};
  index.reserve(ids_start + (places.size() * (ObjectId::size + (2 * word_bytes))) +
                (2 * ObjectId::size));
  for (std::size_t first_byte = 0, count = 0; first_byte < 256; ++first_byte) {
    while (count < places.size() && places[count].first.bytes[0] == first_byte) {
      ++count;
    }
    index += big_endian(count);
  }
  std::string words;
  std::string offsets;
  std::string far_offsets;
  for (const auto& [id, place] : places) {
    index += id.raw();
    words += big_endian(place.word);
    if (place.offset < far_offset) {
      offsets += big_endian(place.offset);
    } else {
      offsets += big_endian(far_offset + (far_offsets.size() / (2 * word_bytes)));
      far_offsets += big_endian(place.offset >> 32U) + big_endian(place.offset);
    }
  }
  index.append(words).append(offsets).append(far_offsets).append(checksum.raw());
  return index.append(sha1_of(index).raw());
}

}  // namespace

Pack::Pack(fs::path index_path, PackKind kind)
    : index_path_{std::move(index_path)},
      kind_{kind},
      index_{open_file(index_path_, O_RDONLY).get()},
      count_{word_at(index_.bytes(), ids_start - word_bytes)} {
  struct stat status{};
  if (::stat(path().c_str(), &status) != 0) {
    throw system_failure("cannot open " + in_quotes(path().native()));
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
  size_on_disk_ =
      (status.st_blocks * 512) + std::max<std::int64_t>(std::ssize(index_.bytes()), 4096);
  if (!index_start.starts_with(index_.bytes().substr(0, index_start.size()))) {
    throw Error{Code::internal, in_quotes(index_path_.native()) + " is not of version 2"};
  }
  if (index_.bytes().size() < ids_start + (count_ * (ObjectId::size + (2 * word_bytes)))) {
    throw DamagedIndex{index_path_};
  }
}

bool Pack::is_shared() const {
  struct stat status{};
  return index_path_.filename().native().starts_with(clone_prefix) ||
         (::stat(path().c_str(), &status) == 0 && status.st_nlink > 1);
}

std::string_view Pack::id_at(std::size_t index) const {
  return index_.bytes().substr(ids_start + (index * ObjectId::size), ObjectId::size);
}

PackPlace Pack::place_at(std::size_t index) const {
  const std::string_view bytes = index_.bytes();
  const std::size_t words = ids_start + (count_ * ObjectId::size);
  const std::size_t offsets = words + (count_ * word_bytes);
  std::uint64_t offset = word_at(bytes, offsets + (index * word_bytes));
  if ((offset & far_offset) != 0) {
    const std::size_t at =
        offsets + (count_ * word_bytes) + ((offset - far_offset) * 2 * word_bytes);
    offset = std::uint64_t{word_at(bytes, at)} << 32U | word_at(bytes, at + word_bytes);
  }
  return {std::min(offset, size_), word_at(bytes, words + (index * word_bytes))};
}

std::optional<PackPlace> Pack::find(const ObjectId& id) const {
  std::size_t low = 0;
  for (std::size_t high = count_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (id_at(middle) < id.raw()) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < count_ && id_at(low) == id.raw() ? std::optional{place_at(low)} : std::nullopt;
}

std::vector<PackEntry> Pack::entries() const {
  std::vector<PackEntry> entries;
  entries.reserve(count_);
  for (std::size_t index = 0; index < count_; ++index) {
    entries.push_back({ObjectId::from_raw(id_at(index)), place_at(index), 0});
  }
  std::ranges::sort(entries, {}, [](const PackEntry& entry) { return entry.place.offset; });
  // An object ends where the next begins, and the last one at the pack's checksum.
  std::uint64_t end = size_ - (kind_ == PackKind::objects ? std::min(size_, ObjectId::size) : 0);
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const std::uint64_t room = end - std::min(end, entry->place.offset);
    entry->size = static_cast<std::int64_t>(
        kind_ == PackKind::objects ? room : std::min<std::uint64_t>(room, entry->place.word));
    end = entry->place.offset;
  }
  return entries;
}

PackWriter::PackWriter(const fs::path& store, PackKind kind) : file_{store}, kind_{kind} {
  write(kind == PackKind::objects ? pack_start : "");
}

PackWriter::PackWriter(NewFile clone)
    : file_{std::move(clone)}, kind_{PackKind::chunks}, is_clone_{true} {}

void PackWriter::write(std::string_view bytes) {
  constexpr std::size_t most_buffered = 128 * limits::kib;
  if (unwritten_.size() + bytes.size() <= most_buffered) {
    unwritten_ += bytes;
  } else {
    write_to_store(fd(), bytes);
  }
  size_ += bytes.size();
  if (size_ - size_at_writeback_ >= 8 * limits::mib) {
    file_.start_writeback();
    size_at_writeback_ = size_;
  }
}

void PackWriter::add(const ObjectId& id, std::string_view entry, std::uint32_t word) {
  if (!places_.contains(id)) {
    const PackPlace place{size_, word};
    write(entry);
    index(id, place);
  }
}

std::optional<PackPlace> PackWriter::find(const ObjectId& id) const {
  const auto found = places_.find(id);
  return found != places_.end() ? std::optional{found->second} : std::nullopt;
}

int PackWriter::fd() {
  write_to_store(file_.fd(), unwritten_);
  unwritten_.clear();
  return file_.fd();
}

// A clean-up rewrites one pack at a time, and needs room for that much.
bool PackWriter::is_full() const { return size_ >= 256 * limits::mib || places_.size() >= 100'000; }

fs::path PackWriter::finish(const fs::path& store, const fs::path& folder) && {
  ObjectId checksum = ObjectId::parse(random_id(2 * ObjectId::size));
  const int file = fd();
  if (kind_ == PackKind::objects) {
    if (::pwrite(file, big_endian(places_.size()).data(), word_bytes,
                 pack_start.size() - word_bytes) < 0) {
      throw write_failure();
    }
    checksum = sha1_of_file(file, size_);
    write_to_store(file, checksum.raw());
  }
  file_.start_writeback();
  std::vector<std::pair<ObjectId, PackPlace>> places{places_.begin(), places_.end()};
  places_.clear();
  NewFile index{store, index_of(std::move(places), checksum)};
  index.start_writeback();
  file_.sync();
  index.sync();
  fs::path path =
      folder / (std::string{is_clone_ ? clone_prefix : "pack-"} + checksum.hex() + ".pack");
  file_.move_to(path);
  index.move_to(path.replace_extension(".idx"));
  return path;
}

}  // namespace envhost::checkpoint
