// read_file for a model, which gets an image as a picture and other binary files as a notice.
#pragma once

#include "host/core/environment.hpp"

namespace envhost::host::mcp {

struct Image {
  std::string_view mime_type;
  std::string base64;
};

struct ToolResult {
  json::object fields;
  std::optional<Image> image{};
  bool is_notice = false;  // "content" describes the file, and is not its text
};

ToolResult read_for_model(Environment& environment, Request request);

// Whether decoded text is mostly no text at all.
bool looks_binary(std::string_view text);

}  // namespace envhost::host::mcp
