#include "host/mcp/output.hpp"

#include "host/core/terminal.hpp"
#include "host/mcp/jsonrpc.hpp"
#include "host/mcp/reading.hpp"
#include "text/excerpt.hpp"

namespace envhost::host::mcp {
namespace {

constexpr std::array<std::string_view, 2> streams{"stdout", "stderr"};

// A caller that chooses the size or the encoding gets just that.
bool leaves_output_to_us(const json::object& arguments) {
  return text_at(arguments, "encoding") != "base64" &&
         number_at(arguments, "maxOutputBytes") == 0 && number_at(arguments, "maxBytes") == 0;
}

// Binary output stays as it is, so that it is still known for that.
std::string on_screen(const json::object& result, std::string_view stream) {
  const std::string_view text = text_at(result, stream);
  return looks_binary(text) ? std::string{text} : rendered(text).text;
}

std::int64_t shown_size(const json::object& result) {
  return std::ssize(on_screen(result, "stdout")) + std::ssize(on_screen(result, "stderr"));
}

}  // namespace

json::object execute_for_model(Environment& environment, Request request, const Client& client) {
  const bool fits_here = leaves_output_to_us(request.arguments);
  if (fits_here) {
    request.context.output_limit = rendered_output_bytes;
  }
  json::object result = std::move(environment.call(std::move(request)).edit());
  const auto limit = static_cast<std::size_t>(client.output_bytes);
  if (!fits_here || text_at(result, "stdout").size() + text_at(result, "stderr").size() <= limit) {
    return result;
  }
  const std::array texts{on_screen(result, "stdout"), on_screen(result, "stderr")};
  const std::array sizes = share_between(limit, texts[0].size(), texts[1].size());
  for (std::size_t index = 0; index < streams.size(); ++index) {
    const std::string& text = texts.at(index);
    const std::string name{streams.at(index)};
    const std::size_t unseen = static_cast<std::size_t>(std::max<std::int64_t>(
        0, number_at(result, name + "Bytes") - std::ssize(text_at(result, name))));
    result[name] = sizes.at(index) < text.size()
                       ? without_middle(text, sizes.at(index), text.size() + unseen)
                       : text;
  }
  result["truncated"] = true;
  return result;
}

// Joins pages for as long as they come to little on a screen. A program's pages stay as they are.
json::object read_output_for_model(Environment& environment, Request request,
                                   const Client& client) {
  json::object result = std::move(environment.call(request).edit());
  if (client.gets_structured_content || !leaves_output_to_us(request.arguments)) {
    return result;
  }
  request.arguments.erase("waitMs");
  request.arguments.erase("tail");
  for (std::int64_t read = 0; is_set(result, "hasMore") && read < rendered_output_bytes;) {
    const std::int64_t room = client.output_bytes - shown_size(result);
    if (room < client.output_bytes / 2) {
      break;
    }
    read += room;
    request.context.output_limit = room;
    for (const char* offset : {"stdoutOffset", "stderrOffset"}) {
      request.arguments[offset] = number_at(result, offset);
    }
    json::object page = std::move(environment.call(request).edit());
    for (const std::string_view stream : streams) {
      page[stream] = std::string{text_at(result, stream)}.append(text_at(page, stream));
    }
    page["droppedBytes"] = number_at(result, "droppedBytes") + number_at(page, "droppedBytes");
    page["lossy"] = is_set(result, "lossy") || is_set(page, "lossy");
    result = std::move(page);
  }
  return result;
}

}  // namespace envhost::host::mcp
