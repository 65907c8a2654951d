#include "host/mcp/tools.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <envhost/base64.hpp>
#include <envhost/operations/files.hpp>

#include "host/mcp/jsonrpc.hpp"
#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {
namespace {

struct Image {
  std::string_view mime_type;
  std::string base64;
  json::object result;  // read_file's, with a note in place of the bytes
};

// For read_file's description.
constexpr std::string_view image_summary =
    " A PNG, JPEG, GIF or WebP file read with only its path comes back as an image.";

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

// Detects the format from the content, since a model's API refuses a JPEG that is labelled a PNG.
const Format* format_of(std::string_view encoded) {
  const std::string start = base64::decode(std::string{encoded.substr(0, 16)});
  const auto* found = std::ranges::find_if(formats, [&](const Format& format) {
    return std::ranges::equal(
        format.magic, std::string_view{start}.substr(0, format.magic.size()),
        [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  return found != formats.end() ? found : nullptr;
}

// Lets a model see a picture. Returns nothing unless the request is a plain read_file of an image.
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

bool is_operator_only(const json::object& property) {
  const json::value* mark = property.if_contains("x-operator-only");
  return mark != nullptr && mark->is_bool() && mark->get_bool();
}

json::object without_operator_properties(json::object schema) {
  json::object shown;
  for (const auto& [name, property] : object_at(schema, "properties")) {
    if (!property.is_object() || !is_operator_only(property.get_object())) {
      shown[name] = property;
    }
  }
  // Clients require both "type" and "properties", and a plugin may have left them out.
  schema["type"] = "object";
  schema["properties"] = std::move(shown);
  return schema;
}

void refuse_operator_arguments(const Description& tool, const json::object& arguments) {
  const json::object& properties = object_at(tool.input_schema, "properties");
  for (const auto& argument : arguments) {
    if (is_operator_only(object_at(properties, argument.key()))) {
      throw Error{Code::invalid_argument,
                  in_quotes(argument.key()) + " is not available over MCP; leave it out"};
    }
  }
}

// A shorter page, or output without its middle, serves better than a reply too large to send.
void lower_output_sizes(json::object& arguments) {
  for (const char* name : {"maxBytes", "maxOutputBytes"}) {
    json::value* size = arguments.if_contains(name);
    // 1e7 is a whole number too.
    if (size != nullptr && size->is_number() &&
        size->to_number<double>() > double{max_output_bytes}) {
      *size = max_output_bytes;
    }
  }
}

json::object tool_of(const Description& operation) {
  json::object tool;
  tool["name"] = operation.name;
  const bool reads_files = operation.name == ReadFile::about.name;
  tool["description"] = operation.summary + std::string{reads_files ? image_summary : ""};
  tool["inputSchema"] = without_operator_properties(operation.input_schema);
  if (operation.output_schema) {
    // Before 2026-07-28, a client refuses the whole list unless this schema's type is "object".
    (tool["outputSchema"].emplace_object() = *operation.output_schema)["type"] = "object";
  }
  json::object& hints = tool["annotations"].emplace_object();
  hints["readOnlyHint"] = operation.read_only;
  hints["destructiveHint"] = operation.destructive && !operation.read_only;
  hints["idempotentHint"] = operation.read_only;
  hints["openWorldHint"] = operation.open_world;
  return tool;
}

// Some clients show a model only the text and others only structuredContent, so both hold it all.
std::string success_result(const json::object& result, const std::optional<Image>& image = {}) {
  const std::string structured = to_text(result);
  std::string members = R"("content":[{"type":"text","text":)";
  members += json::serialize(json::string_view{structured});
  if (image) {
    members += R"(},{"type":"image","mimeType":")";
    members += image->mime_type;
    members += R"(","data":)";
    members += json::serialize(json::string_view{image->base64});
  }
  members += R"(}],"isError":false,"structuredContent":)";
  members += structured;
  return members;
}

}  // namespace

bool Tools::offers(const Description& operation) const {
  // An operator's streams, like an archive, have no way across MCP.
  const bool streams = operation.takes_bytes || operation.gives_bytes;
  return operation.audience == Audience::agent ||
         (operation.audience == Audience::operators && operator_tools_ && !streams);
}

json::array Tools::list() const {
  json::array tools;
  for (const Description& operation : environment_->operations()) {
    if (offers(operation)) {
      tools.emplace_back(tool_of(operation));
    }
  }
  return tools;
}

const Description* Tools::find(std::string_view name) const {
  const Description* operation = environment_->find(name);
  return operation != nullptr && offers(*operation) ? operation : nullptr;
}

std::string Tools::call(const Description& tool, Request request, std::size_t room) const {
  try {
    refuse_operator_arguments(tool, request.arguments);
    lower_output_sizes(request.arguments);
    request.operation = tool.name;
    request.context.output_limit = default_output_bytes;
    request.context.client = client_;
    const std::optional<Image> image = read_image(*environment_, request);
    std::string members = image ? success_result(image->result, image)
                                : success_result(environment_->call(std::move(request)).object());
    if (members.size() > room) {
      throw Error{Code::too_large, tool.name + " ran, but its result takes " +
                                       std::to_string(members.size()) +
                                       " bytes as JSON and the reply has room for " +
                                       std::to_string(room) + "; ask for less at a time"};
    }
    return members;
  } catch (...) {
    return error_result(current_error());
  }
}

// An error has no structuredContent, since some clients would check that against the output schema.
std::string Tools::error_result(const Error& error) {
  std::string text = std::string{name_of(error.code())} + ": ";
  text += std::string_view{error.what()}.substr(0, max_error_bytes);
  return R"("content":[{"type":"text","text":)" + to_text(json::string_view{text}) +
         R"(}],"isError":true)";
}

}  // namespace envhost::host::mcp
