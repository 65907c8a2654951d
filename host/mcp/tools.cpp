#include "host/mcp/tools.hpp"

#include <envhost/operations/files.hpp>

#include "host/mcp/images.hpp"
#include "host/mcp/jsonrpc.hpp"

namespace envhost::host::mcp {
namespace {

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
  // Clients insist on both, and a plugin may have left them out.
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
    // Before 2026-07-28 it must say so, or a client refuses the whole list.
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

// With no structuredContent, which some clients would check against the output schema.
std::string Tools::error_result(const Error& error) {
  std::string text = std::string{name_of(error.code())} + ": ";
  text += std::string_view{error.what()}.substr(0, max_error_bytes);
  return R"("content":[{"type":"text","text":)" + to_text(json::string_view{text}) +
         R"(}],"isError":true)";
}

}  // namespace envhost::host::mcp
