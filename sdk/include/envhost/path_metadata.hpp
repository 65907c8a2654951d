// What a checkpoint knows of a path beyond its kind, mode and contents.
//
// On a whole machine every path has it, and a difference in it is a change. In a workspace only a
// path with an owner of its own, attributes or other names has it, and it is merely *carried*: it
// comes back with the path, but is neither outside work nor a conflict, since a workspace is also
// seen from sandboxes with other user ids, and is linked to from outside.
#pragma once

#include <charconv>
#include <envhost/base64.hpp>
#include <memory>

namespace envhost {

struct PathMetadata {
  static constexpr std::size_t most_attribute_bytes = 8 * std::size_t{1024} * 1024;
  // In carried metadata, the `uid` and `gid` of a path that has the owner of its folder.
  static constexpr std::uint32_t as_folder = ~std::uint32_t{0};
  // The `gid` beside such a `uid`, if the scan could not name an owner that the mode relies on.
  static constexpr std::uint32_t unknown = as_folder - 1;
  // No carried `inode` of a scan has this bit, so a plan can number files without a clash.
  static constexpr std::uint64_t planned_inode = std::uint64_t{1} << 63U;
  // An attribute with no name ends `attributes` if some did not fit.
  static constexpr std::string_view cut_mark{"\0cut\0", 5};

  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::uint32_t names = 1;  // the hard links of a file; 0 in carried metadata
  // For each extended attribute in the order of their names, the name and then the value in base64,
  // each ended by a zero byte.
  std::string attributes{};
  // These two make no difference between two states. They let a copy be exact.
  std::int64_t modified_ns = 0;  // of a file; 0 if it is not kept
  std::uint64_t inode = 0;       // of a file with several names

  bool operator==(const PathMetadata&) const = default;

  // That of a path about which there is nothing to carry.
  static PathMetadata plain() { return {as_folder, as_folder, 0}; }
  [[nodiscard]] bool is_carried() const { return names == 0; }
  [[nodiscard]] bool is_cut() const {
    return attributes.ends_with(std::string{'\0'}.append(cut_mark));
  }

  [[nodiscard]] bool is_like(const PathMetadata& other) const {
    return is_carried() || other.is_carried() ||
           (uid == other.uid && gid == other.gid && names == other.names &&
            attributes == other.attributes);
  }

  // It has neither a space nor a zero byte.
  [[nodiscard]] std::string text() const {
    return std::to_string(uid) + ':' + std::to_string(gid) + ':' + std::to_string(names) + ':' +
           std::to_string(modified_ns) + ':' + std::to_string(inode) + ':' +
           base64::encode(attributes);
  }

  // Null if the text is malformed.
  static std::shared_ptr<const PathMetadata> parse(std::string_view text) {
    PathMetadata parsed;
    const auto take = [&text](auto& number) {
      const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
      const bool is_whole = problem == std::errc{} && end != text.end() && *end == ':';
      text.remove_prefix(is_whole ? end + 1 - text.begin() : 0);
      return is_whole;
    };
    if (!take(parsed.uid) || !take(parsed.gid) || !take(parsed.names) ||
        !take(parsed.modified_ns) || !take(parsed.inode)) {
      return nullptr;
    }
    parsed.attributes = base64::decode(std::string{text});
    return shared(std::move(parsed));
  }

  // Most of an image is root's and has no attributes, so those paths share one object.
  static std::shared_ptr<const PathMetadata> shared(PathMetadata metadata) {
    static const auto usual = std::make_shared<const PathMetadata>();
    return metadata == *usual ? usual : std::make_shared<const PathMetadata>(std::move(metadata));
  }
};

}  // namespace envhost
