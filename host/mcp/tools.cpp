#include "host/mcp/tools.hpp"

#include <envhost/operations/files.hpp>
#include <envhost/operations/processes.hpp>

#include "host/mcp/jsonrpc.hpp"
#include "host/mcp/listing.hpp"
#include "host/mcp/output.hpp"
#include "host/mcp/result_text.hpp"

namespace envhost::host::mcp {
namespace {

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

// Models often quote a number, a flag or a list. Some also give "" for an argument that they leave
// out, where it could mean nothing else.
void read_quoted_values(const Description& tool, json::object& arguments) {
  const json::object& properties = object_at(tool.input_schema, "properties");
  for (auto& argument : arguments) {
    const std::string_view type = text_at(object_at(properties, argument.key()), "type");
    const json::string* text = argument.value().if_string();
    if (text == nullptr || type.empty()) {
      continue;
    }
    if (text->empty() &&
        (argument.key() == "charset" || argument.key() == "cwd" || argument.key() == "glob")) {
      argument.value() = nullptr;
    } else if (type != "string") {
      boost::system::error_code problem;
      json::value parsed = json::parse(*text, problem);
      if (!problem && !parsed.is_null()) {
        argument.value() = std::move(parsed);
      }
    }
  }
}

// A call that outlasts the client's patience loses its output, so it is ended just before.
void shorten_waits(const Description& tool, json::object& arguments, std::int64_t longest_ms) {
  const json::object& properties = object_at(tool.input_schema, "properties");
  const auto wanted = [&](const char* name) {
    const json::value* given = arguments.if_contains(name);
    return given != nullptr && !given->is_null()
               ? number_at(arguments, name)
               : number_at(object_at(properties, name), "default");
  };
  for (const char* name : {"waitMs", "graceMs"}) {
    if (wanted(name) > longest_ms) {
      arguments[name] = longest_ms;
    }
  }
  if (tool.name == ExecuteCommand::about.name && properties.contains("timeoutMs") &&
      (wanted("timeoutMs") == 0 || wanted("timeoutMs") > longest_ms)) {
    arguments["timeoutMs"] = longest_ms;
  }
}

ToolResult run_tool(Environment& environment, Request request, const Client& client) {
  if (request.operation == ReadFile::about.name) {
    return read_for_model(environment, std::move(request));
  }
  if (request.operation == ExecuteCommand::about.name) {
    return {execute_for_model(environment, std::move(request), client)};
  }
  if (request.operation == ProcessOutput::about.name) {
    return {read_output_for_model(environment, std::move(request), client)};
  }
  return {std::move(environment.call(std::move(request)).edit())};
}

// Some clients show a model only the text and others only structuredContent, so each is complete.
std::string success_result(const Description& tool, const json::object& arguments,
                           ToolResult result, const Client& client) {
  const std::string structured =
      client.gets_structured_content ? R"(,"structuredContent":)" + to_text(result.fields) : "";
  const std::optional<Image> image = std::exchange(result.image, {});
  std::string members = R"("content":[{"type":"text","text":)";
  members += to_text(json::string_view{text_of(tool, arguments, std::move(result), client)});
  if (image) {
    members += R"(},{"type":"image","mimeType":")";
    members += image->mime_type;
    members += R"(","data":)";
    members += json::serialize(json::string_view{image->base64});
  }
  return members.append(R"(}],"isError":false)").append(structured);
}

}  // namespace

bool Tools::offers(const Description& operation) const {
  // An operator's streams, like an archive, have no way across MCP.
  const bool streams = operation.takes_bytes || operation.gives_bytes;
  return operation.audience == Audience::agent ||
         (operation.audience == Audience::operators && options_.operator_tools && !streams);
}

json::array Tools::list(const Client& client) const {
  json::array tools;
  for (const Description& operation : environment_->operations()) {
    if (!offers(operation) || (options_.core_tools && !is_core_tool(operation.name))) {
      continue;
    }
    json::object tool = tool_of(operation, environment_->traits().switches_users);
    if (operation.output_schema && client.gets_structured_content) {
      // Before 2026-07-28, a client refuses the whole list unless this schema's type is "object".
      (tool["outputSchema"].emplace_object() = *operation.output_schema)["type"] = "object";
    }
    tools.emplace_back(std::move(tool));
  }
  return tools;
}

const Description* Tools::find(std::string_view name) const {
  const Description* operation = environment_->find(name);
  return operation != nullptr && offers(*operation) ? operation : nullptr;
}

std::string Tools::call(const Description& tool, Request request, const Client& client,
                        std::size_t room) const {
  try {
    refuse_operator_arguments(tool, request.arguments);
    read_quoted_values(tool, request.arguments);
    lower_output_sizes(request.arguments);
    if (client.longest_call_ms > 0) {
      shorten_waits(tool, request.arguments, client.longest_call_ms);
    }
    request.operation = tool.name;
    request.context.output_limit = client.output_bytes;
    request.context.client = connection_;
    // Clients with no lasting connection cannot be told apart, and so share what they have read.
    request.context.read_set = connection_.value_or("mcp");
    const json::object arguments = arguments_for_text(request.arguments);
    std::string members = success_result(
        tool, arguments, run_tool(*environment_, std::move(request), client), client);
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
