// envhost mcp, check, plugins and operations
#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/environment.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/helper_programs.hpp"
#include "host/cli/reference_page.hpp"
#include "host/core/loader.hpp"
#include "host/core/spelling.hpp"
#include "host/mcp/stdio.hpp"

namespace envhost::host::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

json::object facts_of(const envhost_plugin& plugin, const std::filesystem::path& file) {
  return {{"name", plugin.name},
          {"version", plugin.version},
          {"kind", is_backend(plugin) ? "backend" : "middleware"},
          {"summary", plugin.summary != nullptr ? plugin.summary : ""},
          {"file", file.native()}};
}

std::vector<std::string> row_of(const json::object& facts,
                                std::initializer_list<const char*> keys) {
  std::vector<std::string> row;
  for (const char* key : keys) {
    row.emplace_back(text_at(facts, key));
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
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return mcp::serve_stdio(invocation.environment(), options_);
  }

 private:
  mcp::StdioOptions options_;
};

class Check final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "check",
            .summary = "Validate the settings, print the chain and probe the backend",
            .examples = "  envhost -c envhost.toml check"};
  }

  // Prints no plugin's settings: they may hold secrets.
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
      invocation.environment();  // which refuses a URL that holds a password
      rows = {{"server", *globals.server}, {"environment", *globals.environment}};
    }
    for (const Stage& stage : pipeline.stages) {
      const json::object facts = facts_of(*stage.plugin, stage.file);
      chain.push_back(facts);
      rows.push_back({std::string{text_at(facts, "kind")},
                      joined(row_of(facts, {"name", "version", "file"}), " ")});
    }
    if (!as_json) {
      print_table(rows);  // first, so that a failed probe has its context
    }
    const json::object status = probe(invocation);
    // Whatever keeps the history refuses this where it would refuse the first change.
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
        json::object facts = facts_of(plugin, file);
        facts["settingsSchema"] = settings_schema_of(plugin);
        rows.push_back(row_of(facts, {"name", "version", "kind", "summary"}));
        plugins.push_back(facts);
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
