// The OpenAPI 3.1 document, from the pipelines' own descriptions.
#include <envhost/operations/archives.hpp>

#include "server/api/api.hpp"
#include "wire/page_link.hpp"

namespace envhost::server::http {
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

// Widens a schema to what the validator accepts: null for an optional key. It also caps integers.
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

// Returns an operation's arguments as query parameters, for the routes that carry bytes.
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

struct RouteSpec {
  std::string_view method;
  std::string path;
  std::string_view name;
  std::string_view summary;
  const char* status = "200";
  json::object gives{};
  json::object body{};
  json::array parameters{};
};

void add_route(json::object& document, RouteSpec route) {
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
  if (route.method != "get" && route.path.starts_with("/v1/environments")) {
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

constexpr const char* label_parameters = R"([{"name": "label", "in": "query",
  "description": "KEY=VALUE. It may be repeated.", "schema": {"type": "string", "pattern": "="}}])";
constexpr const char* build_parameters = R"([
  {"name": "pipeline", "in": "query", "schema": {"type": "string"}},
  {"name": "dockerfile", "in": "query", "schema": {"type": "string"}},
  {"name": "force", "in": "query", "schema": {"type": "boolean"}}])";
constexpr const char* token_parameters = R"([{"name": "token", "in": "path", "required": true,
  "description": "The token's id.", "schema": {"type": "string"}}])";

const std::string all_path = "/v1/environments";
const std::string one_path = all_path + "/{id}";

template <class Body>
json::object gives_json() {
  return content(json_type, schema_of<Body>(Direction::output));
}

template <class Body>
json::object body_with_pipeline(const Catalogue& catalogue) {
  json::object schema = schema_of<Body>(Direction::input);
  const host::Names names = catalogue.names();
  schema["properties"].as_object()["pipeline"].as_object()["enum"] =
      json::array(names.begin(), names.end());
  return json_body(schema);
}

void add_fixed_routes(json::object& document, const Catalogue& catalogue) {
  add_route(document,
            {"get", "/metrics", "metrics", "Prometheus text.", "200", content("text/plain")});
  add_route(document, {"get",
                       "/v1/events",
                       "stream_events",
                       "Follow the events of all environments.",
                       "200",
                       content(events_type),
                       {},
                       json::parse(event_parameters).as_array()});
  add_route(document, {"post", all_path, "create_environment", "Make an environment and start it.",
                       "201", gives_json<Summary>(), body_with_pipeline<CreateBody>(catalogue)});
  add_route(document, {"get",
                       all_path,
                       "list_environments",
                       "List the environments, oldest first.",
                       "200",
                       gives_json<EnvironmentList>(),
                       {},
                       json::parse(label_parameters).as_array()});
  add_route(document, {"post",
                       "/v1/images",
                       "build_image",
                       "Build an image from a tar archive of a Dockerfile's folder.",
                       "201",
                       gives_json<wire::BuildImage::Result>(),
                       {{"content", content(tar_type)}},
                       json::parse(build_parameters).as_array()});
  add_route(document, {"post", "/v1/tokens", "issue_token",
                       "Make a token for one environment or for a tenant.", "201",
                       gives_json<IssuedToken>(), json_body(schema_of<Access>(Direction::input))});
  add_route(document, {"post", "/v1/page-links", "make_page_link",
                       "Make a link that signs a browser in to the timeline page.", "201",
                       gives_json<wire::MakePageLink::Result>()});
  add_route(document, {"delete",
                       "/v1/tokens/{token}",
                       "revoke_token",
                       "Revoke a token.",
                       "204",
                       {},
                       {},
                       json::parse(token_parameters).as_array()});
  add_route(document, {"get", one_path, "inspect_environment",
                       "Tell an environment's pipeline and status.", "200", gives_json<Summary>()});
  add_route(document, {"delete", one_path, "delete_environment",
                       "End an environment, with its processes, files and history.", "204"});
  add_route(document, {"post", one_path + "/fork", "fork_environment",
                       "Make new environments that hold this one's files.", "201",
                       gives_json<Forks>(), body_with_pipeline<ForkBody>(catalogue)});
  add_route(document, {"post", one_path + "/merge", "merge_environment",
                       "Bring a fork's changes into this environment, as one step.", "200",
                       gives_json<Restored>(), json_body(schema_of<MergeBody>(Direction::input))});
  add_route(document,
            {"get", one_path + "/operations", "list_operations",
             "Describe the environment's operations.", "200", gives_json<Describe::Result>()});
  const json::object port{{"name", "port"},
                          {"in", "path"},
                          {"required", true},
                          {"schema", {{"type", "integer"}, {"minimum", 1}, {"maximum", 65535}}}};
  add_route(document, {"get",
                       one_path + "/ports/{port}",
                       "link_port",
                       "Give the URL and the token that reach a port inside.",
                       "200",
                       gives_json<PortLink>(),
                       {},
                       json::array{port}});
}

void add_operation(json::object& document, const Description& operation) {
  const json::object result = content(json_type, operation.output_schema.value_or(json::object{}));
  json::object gives = operation.name == ExportArchive::about.name ? content(tar_type) : result;
  gives[events_type].emplace_object();
  add_route(document, {"post", one_path + '/' + operation.name, operation.name, operation.summary,
                       "200", std::move(gives), json_body(operation.input_schema),
                       json::array{reference("parameters/output")}});

  const bool is_file =
      operation.name == ReadFile::about.name || operation.name == WriteFile::about.name;
  const auto add_transfer = [&](const char* method, const char* name, std::string_view summary,
                                json::object response, json::object body) {
    add_route(document, {method, one_path + (is_file ? "/files" : "/archive"), name, summary, "200",
                         std::move(response), std::move(body), query_of(operation, is_file)});
  };
  const json::object bytes{{"type", "string"}, {"format", "binary"}};
  const json::object upload{{"content", content(bytes_type, bytes)}};
  if (operation.name == ReadFile::about.name) {
    add_transfer("get", "download_file", "Stream a file's exact bytes.", content(bytes_type), {});
  } else if (operation.name == WriteFile::about.name) {
    add_transfer("put", "upload_file", "Write a file from the body.", result, upload);
  } else if (operation.name == ExportArchive::about.name) {
    add_transfer("get", "download_archive", operation.summary, content(tar_type), {});
  } else if (operation.name == ImportArchive::about.name) {
    add_transfer("put", "upload_archive", operation.summary, result, upload);
  }
}

}  // namespace

json::object openapi_document(const Catalogue& catalogue) {
  json::object document = parse_object(frame);
  add_fixed_routes(document, catalogue);
  // If pipelines describe an operation differently, the first description wins.
  for (const std::string& name : catalogue.names()) {
    for (const Description& operation : catalogue.at(name).operations) {
      add_operation(document, operation);
    }
  }
  return document;
}

}  // namespace envhost::server::http
