// Git's names for objects.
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
  std::array<unsigned char, size> bytes{};

  static ObjectId of(ObjectType type, std::string_view content);
  static ObjectId from_raw(std::string_view raw);
  static std::optional<ObjectId> from_hex(std::string_view hex);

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

using ObjectIds = std::unordered_set<ObjectId, ObjectId::Hash>;

// What git hashes, and stores in a loose object, ahead of the content.
std::string object_header(ObjectType type, std::size_t size);
ObjectId sha1_of(std::string_view first, std::string_view second = {});

}  // namespace envhost::checkpoint
