#include "host/cli/reference_page.hpp"

#include "host/core/validator.hpp"

namespace envhost::host::cli {
namespace {

constexpr const char* introduction = R"(# Operations

This page is the output of `envhost operations --markdown`. To change it, change an operation's
description and run that again.

Call an operation as an MCP tool, or with `envhost call OPERATION JSON`. Every one also takes an
optional `executionId` of up to 256 bytes, which names the call in events and records. A failure is
`{code, message}`.

)";

std::string in_cell(std::string_view text) {
  std::string cell;
  for (const char letter : text) {
    cell += letter == '|' || letter == '*' || letter == '<' ? "\\" : "";
    cell += letter == '\n' ? ' ' : letter;
  }
  return cell;
}

std::string type_of(const json::object& schema) {
  if (const json::value* choices = schema.if_contains("enum"); choices && choices->is_array()) {
    Names names;
    for (const json::value& choice : choices->get_array()) {
      names.push_back('`' + to_text(choice) + '`');
    }
    return joined(names);
  }
  if (const json::object& items = object_at(schema, "items"); !items.empty()) {
    return "array of " + type_of(items);
  }
  if (const json::object& values = object_at(schema, "additionalProperties"); !values.empty()) {
    return "map of " + type_of(values);
  }
  const std::string_view type = text_at(schema, "type");
  return std::string{type.empty() ? "any" : type};
}

std::string notes_of(const json::object& schema) {
  Names notes;
  if (const std::string_view about = text_at(schema, "description"); !about.empty()) {
    notes.push_back(in_cell(about));
  }
  for (const auto& [keyword, label] :
       {std::pair{"default", "Default"}, {"minimum", "At least"}, {"maximum", "At most"}}) {
    const json::value* value = schema.if_contains(keyword);
    if (value != nullptr && (*value != 0 || std::string_view{keyword} == "default")) {
      notes.push_back(std::string{label} + " `" + to_text(*value) + "`.");
    }
  }
  if (schema.contains("x-operator-only")) {
    notes.emplace_back("Not offered to agents.");
  }
  return joined(notes, " ");
}

bool is_required(const json::object& schema, std::string_view key) {
  const json::value* keys = schema.if_contains("required");
  return keys != nullptr && keys->is_array() &&
         std::ranges::count(keys->get_array(), json::value(key)) > 0;
}

std::string rows_of(const json::object& schema, const std::string& prefix) {
  std::string rows;
  const json::object& properties = object_at(schema, "properties");
  for (const std::string& key : keys_of(properties)) {
    const json::object& field = object_at(properties, key);
    rows += "| `" + prefix + key + "` | " + type_of(field) +
            (is_required(schema, key) ? "" : ", optional") + " | " + notes_of(field) + " |\n";
    rows += rows_of(field, prefix + key + '.');
    rows += rows_of(object_at(field, "items"), prefix + key + "[].");
  }
  return rows;
}

std::string table_of(const char* heading, const json::object& schema) {
  const std::string rows = rows_of(schema, "");
  return rows.empty()
             ? ""
             : std::string{"\n| "} + heading + " | Type | Meaning |\n|---|---|---|\n" + rows;
}

std::string section_of(Description operation) {
  operation.input_schema["properties"].as_object().erase("executionId");
  std::string traits;
  for (const auto& [holds, sentence] : {
           std::pair{operation.read_only, "It changes nothing."},
           {operation.mutates(), "It may change the workspace."},
           {!operation.read_only && !operation.mutates(), "It changes no file in the workspace."},
           {operation.takes_bytes, " It can take a byte stream."},
           {operation.gives_bytes, " It can give a byte stream."},
           {operation.audience == Audience::operators, " On MCP it needs `--operator-tools`."},
       }) {
    traits += holds ? sentence : "";
  }
  return "\n## " + operation.name + "\n\n" + in_cell(operation.summary) + "\n\n" + traits + '\n' +
         table_of("Argument", operation.input_schema) +
         table_of("Result", operation.output_schema.value_or(json::object{}));
}

}  // namespace

std::string reference_page(const std::vector<Description>& operations) {
  Names links;
  std::string sections;
  for (const Description& operation : operations) {
    links.push_back("[`" + operation.name + "`](#" + operation.name + ')');
    sections += section_of(operation);
  }
  return introduction + joined(links, ",\n") + '\n' + sections;
}

}  // namespace envhost::host::cli
