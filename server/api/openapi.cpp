// The OpenAPI 3.1 document, from the pipelines' own descriptions.
#include <envhost/operations/archives.hpp>

#include "host/core/validator.hpp"
#include "server/api/api.hpp"
#include "server/api/bodies.hpp"

namespace envhost::host::http {
namespace {

constexpr std::string_view frame = R"({
  "openapi": "3.1.0",
  "info": {"title": "envhost", "version": ")" ENVHOST_VERSION R"(",
    "description": "Runs commands and file operations in many environments, and can undo them. MCP is served at /mcp and /v1/environments/{id}/mcp."},
  "security": [{"token": []}],
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "parameters": {
      "id": {"name": "id", "in": "path", "required": true,
        "description": "An environment's id, or default.",
        "schema": {"type": "string", "pattern": "^[a-z0-9]+$"}},
      "key": {"name": "Idempotency-Key", "in": "header",
        "description": "A request with the same key is answered again, but not run again.",
        "schema": {"type": "string", "maxLength": 255}},
      "output": {"name": "output", "in": "query",
        "description": "How an event stream carries stdout and stderr.",
        "schema": {"type": "string", "enum": ["text", "base64", "none"]}}},
    "responses": {"error": {"description": "The message names the cause and, where there is one, the fix.",
      "content": {"application/json": {"schema": {"type": "object", "required": ["code", "message"],
        "properties": {"code": {"type": "string"}, "message": {"type": "string"},
          "details": {"type": "object", "properties": {"kind": {"type": "string"},
            "mayHaveRun": {"type": "boolean"}, "cause": {"type": "string"}}}}}}}}}},
  "paths": {
    "/healthz": {"get": {"operationId": "health", "summary": "Tell that the server is alive.",
      "security": [], "responses": {"200": {"description": "It is.",
        "content": {"application/json": {"schema": {"type": "object"}}}}}}}}})";

constexpr std::string_view event_parameters = R"([
  {"name": "after", "in": "query", "description": "Start after this sequence number.",
    "schema": {"type": "integer", "minimum": 0, "maximum": 9007199254740991}},
  {"name": "Last-Event-ID", "in": "header", "description": "Takes the place of after.",
    "schema": {"type": "string", "pattern": "^[0-9]*$"}},
  {"name": "environment", "in": "query", "description": "Only this one's events.",
    "schema": {"type": "string"}}])";

json::object reference(const std::string& path) { return {{"$ref", "#/components/" + path}}; }

json::object content(std::string_view type, json::object schema = {}) {
  json::object media;
  media[type].emplace_object()["schema"] = std::move(schema);
  return media;
}

// Says what the validator does: null stands for an optional key left out, and numbers stay exact.
json::object as_accepted(json::object schema) {
  if (text_at(schema, "type") == "integer") {
    schema.emplace("maximum", max_json_integer);
  }
  if (json::value* properties = schema.if_contains("properties")) {
    const json::value* required = schema.if_contains("required");
    for (auto& property : properties->as_object()) {
      json::object rule = as_accepted(property.value().as_object());
      const bool is_optional =
          required == nullptr ||
          std::ranges::count(required->as_array(), json::value(property.key())) == 0;
      if (is_optional && !text_at(rule, "type").empty()) {
        rule["type"] = json::array{rule["type"], "null"};
        if (json::value* choices = rule.if_contains("enum")) {
          choices->as_array().emplace_back(nullptr);
        }
      }
      property.value() = std::move(rule);
    }
  }
  return schema;
}

json::object json_body(const json::object& schema) {
  return {{"required", schema.contains("required")},
          {"content", content(json_type, as_accepted(schema))}};
}

// An operation's plain arguments, where the body is bytes.
json::array query_of(const Description& operation, bool needs_path) {
  json::array parameters;
  for (const auto& property : object_at(operation.input_schema, "properties")) {
    const std::string_view name = property.key();
    if (name != "content" && name != "raw" && name != "encoding") {
      parameters.push_back({{"name", name},
                            {"in", "query"},
                            {"required", needs_path && name == "path"},
                            {"schema", as_accepted(property.value().as_object())}});
    }
  }
  return parameters;
}

class Writer {
 public:
  struct Route {
    std::string_view method;
    std::string path;
    std::string_view name;
    std::string_view summary;
    const char* status = "200";
    json::object gives{};
    json::object body{};
    json::array parameters{};
  };

  void add(Route route) {
    json::object responses{{"4XX", reference("responses/error")},
                           {"5XX", reference("responses/error")}};
    json::object& success = responses[route.status].emplace_object();
    success["description"] = "Done.";
    if (!route.gives.empty()) {
      success["content"] = std::move(route.gives);
    }
    if (route.path.find("{id}") != std::string::npos) {
      route.parameters.push_back(reference("parameters/id"));
    }
    if (route.method != "get") {
      route.parameters.push_back(reference("parameters/key"));
    }
    json::object operation{{"operationId", route.name},
                           {"description", route.summary},
                           {"parameters", std::move(route.parameters)},
                           {"responses", std::move(responses)}};
    if (!route.body.empty()) {
      operation["requestBody"] = std::move(route.body);
    }
    json::value& item =
        document["paths"].as_object().emplace(route.path, json::object{}).first->value();
    item.as_object().emplace(route.method, std::move(operation));
  }

  json::object document = parse_object(frame);
};

const std::string all_path = "/v1/environments";
const std::string one_path = all_path + "/{id}";

template <class Body>
json::object gives_json() {
  return content(json_type, schema_of<Body>(Direction::output));
}

template <class Body>
json::object body_with_pipeline(const service::Catalogue& catalogue) {
  json::object schema = schema_of<Body>(Direction::input);
  const Names names = catalogue.names();
  schema["properties"].as_object()["pipeline"].as_object()["enum"] =
      json::array(names.begin(), names.end());
  return json_body(schema);
}

void add_fixed_routes(Writer& writer, const service::Catalogue& catalogue) {
  writer.add({"get", "/metrics", "metrics", "Prometheus text.", "200", content("text/plain")});
  writer.add({"get",
              "/v1/events",
              "stream_events",
              "Follow the events of all environments.",
              "200",
              content(events_type),
              {},
              json::parse(event_parameters).as_array()});
  writer.add({"post", all_path, "create_environment", "Make an environment and start it.", "201",
              gives_json<service::Summary>(), body_with_pipeline<CreateRequest>(catalogue)});
  writer.add({"get", all_path, "list_environments", "List the environments, oldest first.", "200",
              gives_json<EnvironmentList>()});
  writer.add({"get", one_path, "inspect_environment", "Tell an environment's pipeline and status.",
              "200", gives_json<service::Summary>()});
  writer.add({"delete", one_path, "delete_environment",
              "End an environment, with its processes, files and history.", "204"});
  writer.add({"post", one_path + "/fork", "fork_environment",
              "Make new environments that hold this one's files.", "201", gives_json<Forks>(),
              body_with_pipeline<ForkRequest>(catalogue)});
  writer.add({"get", one_path + "/operations", "list_operations",
              "Describe the environment's operations.", "200", gives_json<Describe::Result>()});
}

void add_operation(Writer& writer, const Description& operation) {
  const json::object result = content(json_type, operation.output_schema.value_or(json::object{}));
  json::object gives = operation.name == ExportArchive::about.name ? content(tar_type) : result;
  gives[events_type].emplace_object();
  writer.add({"post", one_path + '/' + operation.name, operation.name, operation.summary, "200",
              std::move(gives), json_body(operation.input_schema),
              json::array{reference("parameters/output")}});

  const json::object bytes{{"type", "string"}, {"format", "binary"}};
  if (operation.name == ReadFile::about.name) {
    writer.add({"get",
                one_path + "/files",
                "download_file",
                "Stream a file's exact bytes.",
                "200",
                content(bytes_type),
                {},
                query_of(operation, true)});
  } else if (operation.name == WriteFile::about.name) {
    writer.add({"put",
                one_path + "/files",
                "upload_file",
                "Write a file from the body.",
                "200",
                result,
                {{"content", content(bytes_type, bytes)}},
                query_of(operation, true)});
  } else if (operation.name == ExportArchive::about.name) {
    writer.add({"get",
                one_path + "/archive",
                "download_archive",
                operation.summary,
                "200",
                content(tar_type),
                {},
                query_of(operation, false)});
  } else if (operation.name == ImportArchive::about.name) {
    writer.add({"put",
                one_path + "/archive",
                "upload_archive",
                operation.summary,
                "200",
                result,
                {{"content", content(bytes_type, bytes)}},
                query_of(operation, false)});
  }
}

}  // namespace

json::object openapi_document(const service::Catalogue& catalogue) {
  Writer writer;
  add_fixed_routes(writer, catalogue);
  // Where pipelines describe an operation differently, the first counts.
  for (const std::string& name : catalogue.names()) {
    for (const Description& operation : catalogue.at(name).operations) {
      add_operation(writer, operation);
    }
  }
  return std::move(writer.document);
}

}  // namespace envhost::host::http
