// Git's names for objects. A chunk's id (wire/chunker.hpp) has the same size, and uses this type
// too.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

namespace envhost::checkpoint {

// The numbers are git's.
enum class ObjectType : std::uint8_t { commit = 1, tree = 2, blob = 3 };

struct ObjectId {
  static constexpr std::size_t size = 20;
  static constexpr std::string_view image_prefix = "in image";
  std::array<unsigned char, size> bytes{};

  static ObjectId of(ObjectType type, std::string_view content);
  static ObjectId from_raw(std::string_view raw);
  static std::optional<ObjectId> from_hex(std::string_view hex);
  // Gives all zeros, which name no object, for text that is no id.
  static ObjectId parse(std::string_view hex) { return from_hex(hex).value_or(ObjectId{}); }

  // Stands for the contents of a file of the image, which the store does not hold.
  static ObjectId of_image_file(std::string_view path, std::uint64_t bytes,
                                std::int64_t modified_ns);

  [[nodiscard]] bool is_of_image() const { return raw().starts_with(image_prefix); }
  [[nodiscard]] std::string hex() const;
  [[nodiscard]] std::string_view raw() const {
    return {reinterpret_cast<const char*>(bytes.data()), size};
  }
  auto operator<=>(const ObjectId&) const = default;

  struct Hash {
    std::size_t operator()(const ObjectId& id) const {
      std::size_t hash = 0;
      std::memcpy(&hash, id.bytes.data(), sizeof hash);
      return hash;
    }
  };
};

struct Object {
  ObjectType type;
  std::string content;
};

using ObjectIds = std::unordered_set<ObjectId, ObjectId::Hash>;

// What git hashes, and stores in a loose object, ahead of the content.
std::string object_header(ObjectType type, std::size_t size);
// Of the first `size` bytes of a file.
ObjectId sha1_of_file(int file, std::uint64_t size);
ObjectId sha1_of(std::string_view first, std::string_view second = {});

}  // namespace envhost::checkpoint
