#include "host/mcp/reading.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <envhost/base64.hpp>
#include <envhost/operations/files.hpp>

#include "host/mcp/image_format.hpp"
#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {
namespace {

bool is_given(const json::object& arguments, std::string_view name) {
  const json::value* value = arguments.if_contains(name);
  return value != nullptr && !value->is_null();
}

// Some models fill in every argument, so a choice of lines still gets the picture.
bool asks_for_image(const json::object& arguments) {
  constexpr std::array extensions{".png", ".jpg", ".jpeg", ".gif", ".webp"};
  const std::string_view path = text_at(arguments, "path");
  return std::ranges::any_of(extensions,
                             [&](const char* extension) {
                               return boost::algorithm::iends_with(path, extension);
                             }) &&
         !is_given(arguments, "encoding");
}

// The content decides the format, since a model's API refuses a JPEG that is labelled a PNG.
std::optional<ToolResult> read_image(Environment& environment, Request request) {
  for (const char* name : {"lineOffset", "lineCount", "byteOffset", "charset"}) {
    request.arguments.erase(name);
  }
  request.arguments["encoding"] = "base64";
  request.arguments["maxBytes"] = max_image_bytes;
  auto file = from_object<ReadFile::Result>(environment.call(std::move(request)).object());
  const std::optional<ImageFacts> image = examine_image(base64::decode(file.content));
  if (!image) {
    return {};
  }
  const std::string name = "the image " + in_quotes(file.path);
  const std::string pixels = std::to_string(image->width) + 'x' + std::to_string(image->height);
  if (file.has_more) {
    throw Error{Code::too_large,
                name + " has " + std::to_string(file.size) + " bytes, and at most " +
                    std::to_string(max_image_bytes) +
                    " can be shown; make a smaller copy with a command, and read that"};
  }
  if (!image->is_whole) {
    throw Error{Code::invalid_argument,
                name + " is cut short or damaged; make it again, or wait until it is written"};
  }
  if (std::max(image->width, image->height) > max_image_side) {
    throw Error{Code::too_large, name + " has " + pixels + " pixels, and at most " +
                                     std::to_string(max_image_side) +
                                     " on a side can be shown; crop or scale a copy with a "
                                     "command, and read that"};
  }
  std::string encoded = std::exchange(file.content, '[' + std::string{image->mime_type} + ", " +
                                                        pixels + ", attached as an image]");
  return ToolResult{to_object(file), Image{image->mime_type, std::move(encoded)}, true};
}

}  // namespace

// Text in any encoding has next to no control characters. A stray zero byte makes no file binary.
bool looks_binary(std::string_view text) {
  if (text.find('\0') == std::string_view::npos &&
      text.find(utf8::replacement) == std::string_view::npos) {
    return false;
  }
  const auto controls = std::ranges::count_if(text, [](unsigned char byte) {
    return byte < '\a' || (byte > '\r' && byte < ' ' && byte != 0x1B);
  });
  return controls * 50 > std::ssize(text) && controls > 4;
}

ToolResult read_for_model(Environment& environment, Request request) {
  if (asks_for_image(request.arguments)) {
    if (std::optional<ToolResult> image = read_image(environment, request)) {
      return std::move(*image);
    }
  }
  const bool is_plain =
      text_at(request.arguments, "encoding") != "base64" && !is_given(request.arguments, "charset");
  ToolResult result{std::move(environment.call(std::move(request)).edit())};
  if (is_plain && looks_binary(text_at(result.fields, "content"))) {
    result.fields["content"] = "[A binary file of " + to_text(result.fields["size"]) +
                               " bytes. Look into it with a command, or give encoding base64 for "
                               "its bytes. If it is text, give its charset, like UTF-16LE.]";
    result.fields["hasMore"] = false;
    result.fields["lossy"] = true;
    for (const char* name : {"nextLineOffset", "nextByteOffset", "note"}) {
      result.fields.erase(name);
    }
    result.is_notice = true;
  }
  return result;
}

}  // namespace envhost::host::mcp
