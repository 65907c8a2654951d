#include "host/mcp/images.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <envhost/base64.hpp>
#include <envhost/operations/files.hpp>

#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {
namespace {

struct Format {
  std::string_view mime_type;
  std::string_view magic;  // ? is any byte
};

constexpr std::array formats{Format{"image/png", "\x89PNG\r\n\x1A\n"},
                             Format{"image/jpeg", "\xFF\xD8\xFF"}, Format{"image/gif", "GIF87a"},
                             Format{"image/gif", "GIF89a"}, Format{"image/webp", "RIFF????WEBP"}};
constexpr std::array extensions{".png", ".jpg", ".jpeg", ".gif", ".webp"};
constexpr std::array explicit_choices{"encoding", "lineOffset", "lineCount", "byteOffset",
                                      "maxBytes"};

bool asks_for_image(const Request& request) {
  const std::string_view path = text_at(request.arguments, "path");
  const auto ends_path = [&](const char* extension) {
    return boost::algorithm::iends_with(path, extension);
  };
  const auto is_given = [&](const char* name) {
    const json::value* value = request.arguments.if_contains(name);
    return value != nullptr && !value->is_null();
  };
  return request.operation == ReadFile::about.name && std::ranges::any_of(extensions, ends_path) &&
         std::ranges::none_of(explicit_choices, is_given);
}

// By content, since a model's API refuses a JPEG that is called a PNG.
const Format* format_of(std::string_view encoded) {
  const std::string start = base64::decode(std::string{encoded.substr(0, 16)});
  const auto* found = std::ranges::find_if(formats, [&](const Format& format) {
    return std::ranges::equal(
        format.magic, std::string_view{start}.substr(0, format.magic.size()),
        [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  return found != formats.end() ? found : nullptr;
}

}  // namespace

std::optional<Image> read_image(Environment& environment, const Request& request) {
  if (!asks_for_image(request)) {
    return std::nullopt;
  }
  Request whole = request;
  whole.arguments["encoding"] = "base64";
  whole.arguments["maxBytes"] = max_image_bytes;
  auto file = from_object<ReadFile::Result>(environment.call(std::move(whole)).object());
  const Format* format = format_of(file.content);
  if (format == nullptr) {
    return std::nullopt;
  }
  if (file.has_more) {
    throw Error{Code::too_large,
                "the image " + in_quotes(file.path) + " has " + std::to_string(file.size) +
                    " bytes, and at most " + std::to_string(max_image_bytes) +
                    " can be shown; make a smaller copy with a command, and read that"};
  }
  std::string encoded =
      std::exchange(file.content, "[" + std::string{format->mime_type} + ", attached as an image]");
  return Image{format->mime_type, std::move(encoded), to_object(file)};
}

}  // namespace envhost::host::mcp
