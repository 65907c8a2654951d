// Lets a model see the pictures that it reads.
#pragma once

#include "host/core/environment.hpp"

namespace envhost::host::mcp {

struct Image {
  std::string_view mime_type;
  std::string base64;
  json::object result;  // read_file's, with a note in place of the bytes
};

// For read_file's description.
inline constexpr std::string_view image_summary =
    " A PNG, JPEG, GIF or WebP file read with only its path comes back as an image.";

// Empty unless the request is a plain read_file of a real image. Throws Error.
std::optional<Image> read_image(Environment& environment, const Request& request);

}  // namespace envhost::host::mcp
