#include "host/core/secrets.hpp"

#include <cstring>
#include <envhost/fd.hpp>

#include "host/core/folders.hpp"
#include "host/core/loader.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

void record_variable(const std::string& name, StringMap& secrets) {
  if (const auto value = variable(name.c_str())) {
    secrets.emplace(name, *value);
  }
}

// Records each ${NAME} in the text.
void record_variables_in(std::string_view text, StringMap& secrets) {
  for (std::size_t start = 0; (start = text.find("${", start)) != std::string_view::npos;) {
    start += 2;
    record_variable(std::string{text.substr(start, text.find('}', start) - start)}, secrets);
  }
}

// `schemas` has the schema of each key of `table`, where that is known.
void record_secrets_in(const json::object& table, const json::object& schemas,
                       const json::object& plugin_schemas, StringMap& secrets) {
  for (const auto& setting : table) {
    const std::string_view key = setting.key();
    const json::object& schema = object_at(schemas.contains(key) ? schemas : plugin_schemas, key);
    const json::value* is_secret = schema.if_contains("writeOnly");
    if (key == "token" || key == "api_key" || (is_secret != nullptr && *is_secret == true)) {
      record_variables_in(to_text(setting.value()), secrets);
    } else if (setting.value().is_object() && key != "env") {  // env is meant for commands
      record_secrets_in(setting.value().get_object(), object_at(schema, "properties"),
                        plugin_schemas, secrets);
    }
  }
}

}  // namespace

StringMap find_secret_variables(const json::object& settings, const std::vector<Stage>& stages) {
  json::object plugin_schemas;
  for (const Stage& stage : stages) {
    if (settings.contains(stage.plugin->name)) {
      plugin_schemas[stage.plugin->name] = settings_schema_of(*stage.plugin);
    }
  }
  StringMap secrets;
  record_variable("ENVHOST_TOKEN", secrets);
  record_variable("E2B_API_KEY", secrets);
  record_secrets_in(settings, {}, plugin_schemas, secrets);
  return secrets;
}

void hide_secret_variables(const Pipeline& pipeline, std::string_view token) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    char* equals = std::strchr(*entry, '=');
    if (equals != nullptr && (pipeline.secret_variables.contains({*entry, equals}) ||
                              (!token.empty() && token == equals + 1))) {
      names.emplace_back(*entry, equals);
      // /proc/PID/environ shows this memory, whatever unsetenv does.
      std::memset(equals + 1, 0, std::strlen(equals + 1));
    }
  }
  for (const std::string& name : names) {
    ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
}

std::optional<Token> find_token(const PipelineChoice& choice) {
  if (const auto secret = variable("ENVHOST_TOKEN")) {
    return Token{*secret, "ENVHOST_TOKEN"};
  }
  if (const json::object table = load_table(choice, "server", {}); table.contains("token")) {
    return Token{std::string{text_at(table, "token")}, "[server] token"};
  }
  constexpr std::size_t longest_file = 4096;
  const std::filesystem::path file = with_defaults(choice.installation).state_dir / "token";
  const std::string attempt = "cannot read " + in_quotes(file.native());
  const Fd stored{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!stored) {
    return errno == ENOENT ? std::optional<Token>{} : throw system_failure(attempt);
  }
  std::string secret = read_all(stored.get(), longest_file, attempt);
  secret.erase(secret.find_last_not_of("\r\n") + 1);
  return Token{std::move(secret), file};
}

}  // namespace envhost::host
