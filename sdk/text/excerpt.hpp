// Shortens a command's output to its start and its end.
#pragma once

#include <algorithm>
#include <array>
#include <envhost/utf8.hpp>

namespace envhost {

// Splits `limit` between two streams: each gets half, and whatever the other does not need.
inline std::array<std::size_t, 2> share_between(std::size_t limit, std::size_t first,
                                                std::size_t second) {
  const std::size_t for_first = std::min(first, limit - std::min(second, limit / 2));
  return {for_first, std::min(second, limit - for_first)};
}

// Keeps `size` bytes from the ends of `text`, which stands for an output of `total` bytes.
inline std::string without_middle(std::string_view text, std::size_t size, std::size_t total) {
  const std::string_view start = utf8::without_partial_end(text.substr(0, size - (size / 2)));
  const std::string_view end = utf8::without_partial_start(text.substr(text.size() - (size / 2)));
  const std::string left_out = std::to_string(total - start.size() - end.size());
  return std::string{start}.append("\n[... " + left_out + " bytes left out ...]\n").append(end);
}

}  // namespace envhost
