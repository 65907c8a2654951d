// envhost mcp, check, plugins and operations
#include <envhost/duration.hpp>
#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/environment.hpp>

#include "host/cli/client_variables.hpp"
#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/helper_programs.hpp"
#include "host/core/loader.hpp"
#include "host/core/spelling.hpp"
#include "host/core/validator.hpp"
#include "host/mcp/stdio.hpp"

namespace envhost::host::cli {
namespace {

constexpr const char* introduction = R"(# Operations

This page is the output of `envhost --confine operations --markdown`. To change it, change an operation's
description and run that again.

Call an operation as an MCP tool, or with `envhost call OPERATION JSON`. Every one also takes an
optional `executionId` of up to 256 bytes, which names the call in events and records. A failure is
`{code, message}`.

)";

std::string markdown_escaped(std::string_view text) {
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
    notes.push_back(markdown_escaped(about));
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
  return "\n## " + operation.name + "\n\n" + markdown_escaped(operation.summary) + "\n\n" + traits +
         '\n' + table_of("Argument", operation.input_schema) +
         table_of("Result", operation.output_schema.value_or(json::object{}));
}

// The operations' own descriptions, as Markdown.
std::string reference_page(const std::vector<Description>& operations) {
  Names links;
  std::string sections;
  for (const Description& operation : operations) {
    links.push_back("[`" + operation.name + "`](#" + operation.name + ')');
    sections += section_of(operation);
  }
  return introduction + joined(links, ",\n") + '\n' + sections;
}

using Rows = std::vector<std::vector<std::string>>;

json::object plugin_info(const envhost_plugin& plugin, const std::filesystem::path& file) {
  return {{"name", plugin.name},
          {"version", plugin.version},
          {"kind", is_backend(plugin) ? "backend" : "middleware"},
          {"summary", plugin.summary != nullptr ? plugin.summary : ""},
          {"file", file.native()}};
}

std::vector<std::string> row_of(const json::object& info, std::initializer_list<const char*> keys) {
  std::vector<std::string> row;
  for (const char* key : keys) {
    row.emplace_back(text_at(info, key));
  }
  return row;
}

std::string first_sentence(const std::string& text) {
  const std::size_t stop = text.find(". ");
  return stop == std::string::npos ? text : text.substr(0, stop + 1);
}

class Mcp final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "mcp",
            .summary = "Serve MCP on stdin and stdout",
            .examples = "  envhost --workspace ~/project mcp"};
  }

  void declare(Options& options) override {
    options.flag("--operator-tools", options_.operator_tools,
                 "Also offer the operations that are meant for operators");
    options.flag("--core-tools", options_.core_tools,
                 "List only the tools that ordinary work needs, to save tokens");
    options.text("--results", "FORM", results_,
                 "text, or structured for structuredContent too; by default what suits the client");
    options.text("--longest-call", "TIME", longest_call_,
                 "End commands and waits after this, like 50s; by default 280s under Codex");
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    if (results_ && !boost::describe::enum_from_string(results_->c_str(), options_.results)) {
      throw Error{Code::invalid_argument, "--results must be text or structured"};
    }
    if (longest_call_) {
      options_.longest_call_ms =
          Duration::from_tree(json::string{*longest_call_}, "--longest-call").ms;
    }
    restore_stripped_variables();
    return mcp::serve_stdio(invocation.environment(), options_);
  }

 private:
  mcp::ToolOptions options_;
  std::optional<std::string> results_;
  std::optional<std::string> longest_call_;
};

class Check final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "check",
            .summary = "Validate the settings, print the chain and probe the backend",
            .examples = "  envhost -c envhost.toml check"};
  }

  // The plugins' settings are not printed, since they may hold secrets.
  int run(Invocation& invocation, const Words& /*words*/) override {
    const Pipeline& pipeline = invocation.pipeline();
    if (!invocation.globals().server) {
      check_with_server_program(invocation.globals());
    }
    const std::string& file = pipeline.settings_file.native();
    const bool as_json = invocation.globals().json;
    json::array chain;
    Rows rows{{"settings", file.empty() ? "none; using the defaults" : file},
              {"workspace", pipeline.workspace}};
    if (const Globals& globals = invocation.globals(); globals.server && globals.environment) {
      invocation.environment();  // opening refuses a URL with a password before it is printed
      rows = {{"server", *globals.server}, {"environment", *globals.environment}};
    }
    for (const Stage& stage : pipeline.stages) {
      const json::object info = plugin_info(*stage.plugin, stage.file);
      chain.push_back(info);
      rows.push_back({std::string{text_at(info, "kind")},
                      joined(row_of(info, {"name", "version", "file"}), " ")});
    }
    if (!as_json) {
      print_table(rows);  // first, so that a failed probe has its context
    }
    const json::object status = probe(invocation);
    // Listing checkpoints fails wherever the first change would, so this call tests the store.
    if (invocation.environment().find(ListCheckpoints::about.name) != nullptr) {
      invocation.call(ListCheckpoints::about.name, {{"limit", 1}});
    }
    if (as_json) {
      print_json({{"settingsFile", file.empty() ? json::value{} : json::value(file)},
                  {"workspace", pipeline.workspace},
                  {"chain", chain},
                  {"backend", status}});
    } else {
      print_table(status_rows(status, invocation.environment().traits(),
                              invocation.globals().server.has_value()));
    }
    return text_at(status, "status") == "error" ? 1 : 0;
  }

 private:
  static Rows status_rows(const json::object& status, const Traits& traits, bool is_served) {
    // Padded to line up with the table before it.
    Rows rows{{is_served ? "status     " : "status    ", std::string{text_at(status, "status")}}};
    std::vector<std::string> confinement;
    FieldReader{status}.optional("confinement", confinement);
    if (confinement.empty() && !traits.isolated) {
      confinement = {
          "no; commands can do all that you can, unless they run in a container or under [local] "
          "confine = true"};
    }
    for (const std::string& line : confinement) {
      rows.push_back({"confined", line});
    }
    return rows;
  }

  static json::object probe(Invocation& invocation) {
    for (const auto name : {StartEnvironment::about.name, EnvironmentStatus::about.name}) {
      if (invocation.environment().find(name) != nullptr) {
        return invocation.call(name, {}).object();
      }
    }
    return {{"status", "unknown"}};
  }
};

class Plugins final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "plugins",
            .summary = "List the installed plugins",
            .examples = "  envhost plugins\n  envhost plugins --json    # with their settings"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    json::array plugins;
    Rows rows;
    for (const auto& [name, file] :
         installed_plugins(plugin_folders(invocation.globals().choice))) {
      try {
        const envhost_plugin& plugin = load_plugin(file);
        json::object info = plugin_info(plugin, file);
        info["settingsSchema"] = settings_schema_of(plugin);
        rows.push_back(row_of(info, {"name", "version", "kind", "summary"}));
        plugins.push_back(info);
      } catch (const Error& error) {
        rows.push_back({name, "-", "unusable", error.what()});
        plugins.push_back({{"name", name}, {"file", file.native()}, {"error", error.what()}});
      }
    }
    invocation.globals().json ? print_json({{"plugins", plugins}}) : print_table(rows);
    return 0;
  }
};

class Operations final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        .name = "operations",
        .summary = "List the pipeline's operations",
        .examples = "  envhost operations\n  envhost operations --json    # with their schemas"};
  }

  void declare(Options& options) override {
    options.flag("--markdown", markdown_, "Print a reference page");
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    const std::vector<Description>& operations = invocation.environment().operations();
    if (markdown_) {
      print(reference_page(operations));
    } else if (invocation.globals().json) {
      print_json(to_object(Describe::Result{operations}));
    } else {
      Rows rows;
      for (const Description& operation : operations) {
        rows.push_back({operation.name, first_sentence(operation.summary)});
      }
      print_table(rows);
    }
    return 0;
  }

 private:
  bool markdown_ = false;
};

}  // namespace

void add_pipeline_commands(Commands& commands) { add<Mcp, Check, Plugins, Operations>(commands); }

}  // namespace envhost::host::cli
