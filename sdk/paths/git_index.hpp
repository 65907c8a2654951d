// The entries of git's index (gitformat-index). libgit2 reads neither a sparse index, nor one
// without a checksum, nor SHA-256, and the static guest does not have it.
#pragma once

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <envhost/limits.hpp>
#include <optional>
#include <string>

namespace envhost::paths {

inline constexpr std::int64_t largest_git_index = 256 * limits::mib;
// An index does not say which its repository has: SHA-1 or SHA-256.
inline constexpr std::array<std::size_t, 2> git_id_sizes{20, 32};
// An entry starts with stat data, in which the mode lies.
inline constexpr std::size_t git_stat_size = 40;
inline constexpr std::size_t git_mode_at = 24;

// Gives `visit` each entry's path and bytes, and returns what follows the entries. Returns nothing
// if the index is malformed or its ids have another size.
std::optional<std::string_view> read_git_index(std::string_view index, std::size_t id_size,
                                               const auto& visit) {
  constexpr std::size_t header_size = 12;
  constexpr std::size_t longest_counted = 0xFFF;
  if (index.size() < header_size || !index.starts_with("DIRC")) {
    return {};
  }
  const bool is_padded = index[7] != 4;
  std::string path;
  std::size_t path_bytes = 0;  // in version 4, a small index can spell out a great many
  std::string_view rest = index.substr(header_size);
  for (auto count = boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&index[8]));
       count > 0; --count) {
    const std::size_t flags_at = git_stat_size + id_size;
    if (rest.size() < flags_at + 4) {
      return {};
    }
    const std::size_t name_size =
        boost::endian::load_big_u16(reinterpret_cast<const unsigned char*>(&rest[flags_at])) &
        longest_counted;
    std::size_t at = flags_at + ((rest[flags_at] & 0x40) != 0 ? 4 : 2);
    // In version 4 a name starts with the number of bytes to drop from the name before.
    std::size_t dropped = is_padded ? path.size() : 0;
    for (bool goes_on = !is_padded; goes_on && at < rest.size(); ++at) {
      goes_on = (rest[at] & 0x80) != 0;
      dropped = (dropped << 7U) + (rest[at] & 0x7F) + (goes_on ? 1 : 0);
    }
    const std::size_t end = rest.find('\0', at);
    if (end == std::string_view::npos || dropped > path.size()) {
      return {};
    }
    path.erase(path.size() - dropped).append(rest.substr(at, end - at));
    path_bytes += path.size();
    if (name_size != std::min(path.size(), longest_counted) || path_bytes > 16 * index.size()) {
      return {};
    }
    visit(std::string_view{path}, rest.substr(0, end + 1));
    rest.remove_prefix(std::min(rest.size(), is_padded ? (end + 8) / 8 * 8 : end + 1));
  }
  return rest.size() < id_size ? std::nullopt : std::optional{rest};
}

}  // namespace envhost::paths
