#include "store/object_id.hpp"

#include <nettle/sha1.h>

#include <boost/algorithm/hex.hpp>

#include "store/disk.hpp"

namespace envhost::checkpoint {

std::string object_header(ObjectType type, std::size_t size) {
  static constexpr std::array names{"", "commit ", "tree ", "blob "};
  return names.at(static_cast<std::size_t>(type)) + std::to_string(size) + '\0';
}

ObjectId sha1_of(std::string_view first, std::string_view second) {
  sha1_ctx state{};
  sha1_init(&state);
  for (const std::string_view part : {first, second}) {
    if (!part.empty()) {
      sha1_update(&state, part.size(), reinterpret_cast<const std::uint8_t*>(part.data()));
    }
  }
  ObjectId id;
  sha1_digest(&state, id.bytes.size(), id.bytes.data());
  return id;
}

ObjectId sha1_of_file(int file, std::uint64_t size) {
  sha1_ctx state{};
  sha1_init(&state);
  for (std::uint64_t offset = 0; offset < size;) {
    const std::string bytes = read_at(file, offset, std::min<std::uint64_t>(size - offset, 65536));
    sha1_update(&state, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
    offset = bytes.empty() ? size : offset + bytes.size();
  }
  ObjectId id;
  sha1_digest(&state, id.bytes.size(), id.bytes.data());
  return id;
}

ObjectId ObjectId::of(ObjectType type, std::string_view content) {
  return sha1_of(object_header(type, content.size()), content);
}

ObjectId ObjectId::of_image_file(std::string_view path, std::uint64_t bytes,
                                 std::int64_t modified_ns) {
  ObjectId id = sha1_of(std::to_string(bytes) + ' ' + std::to_string(modified_ns) + ' ', path);
  std::ranges::copy(image_prefix, id.bytes.begin());
  return id;
}

ObjectId ObjectId::from_raw(std::string_view raw) {
  ObjectId id;
  raw.copy(reinterpret_cast<char*>(id.bytes.data()), size);
  return id;
}

std::optional<ObjectId> ObjectId::from_hex(std::string_view hex) {
  if (hex.size() != 2 * size || hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return {};
  }
  ObjectId id;
  boost::algorithm::unhex(hex.begin(), hex.end(), id.bytes.begin());
  return id;
}

std::string ObjectId::hex() const {
  std::string text(2 * size, '\0');
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), text.begin());
  return text;
}

}  // namespace envhost::checkpoint
