// Checks the structure of an image file, since a model's API refuses the whole conversation over
// one image that is broken or too large. No pixel is decoded: a decoder would run on a workspace's
// bytes inside the host.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace envhost::host::mcp {

struct ImageFacts {
  std::string_view mime_type;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  bool is_whole = false;
};

// Returns nothing unless the bytes start like a PNG, JPEG, GIF or WebP file.
std::optional<ImageFacts> examine_image(std::string_view bytes);

}  // namespace envhost::host::mcp
